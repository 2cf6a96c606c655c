/* Names in, places to probe out: the other question that a symbolizer answers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	QUERY_MAX_PATTERNS = 64, /* that have a bit of their own; any others share the last */
	QUERY_MAX_BYTES = 8000,  /* of all patterns, each with its NUL */
	MAX_FOUND_FUNCTIONS = 40000,
};

struct function_query {
	/* Shell patterns, for a symbol as it is or demangled. None means the program's own functions. */
	const char *const *patterns;
	size_t pattern_count;
	bool wants_inlined; /* reads all of the debug data */
	bool wants_near, only_exports;
};

enum function_fitness {
	FUNCTION_FIT,
	FUNCTION_INLINED,  /* in some places at least: one that is fit may have the same name */
	FUNCTION_INDIRECT, /* its symbol is of the code that picks an implementation */
	FUNCTION_UNSAFE,   /* its first instruction cannot be probed */
	FUNCTION_LOOPS,    /* it jumps back to its first instruction */
	FUNCTION_NEAR,     /* it is no match, but resembles a pattern that has none */
	FUNCTION_FITNESS_COUNT,
};

/* Aliases come one by one, with the same offset. */
struct found_function {
	const char *name; /* demangled */
	enum function_fitness fitness;
	uint64_t patterns; /* a bit for each one that it matches */
	/* If it is fit: a place that each call passes once, with the stack and arguments as at the entry. */
	uint64_t file_offset, elf_address;
	bool is_go;
};
