/*
 * A Go program's own table of functions, which stripping leaves in place: names, lines, inlined
 * calls and the size of the frame at every instruction. For Go 1.18 and later.
 *
 * The table stays in the file. Look-ups return 0, -ENOENT where the table has nothing to say,
 * -EBADMSG where it is damaged, or fail as source_fetch() does. Addresses are ELF addresses.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/scope.h"
#include "object/go_build_info.h"
#include "object/object.h"
#include "object/source.h"

struct go_table;

#define GO_TABLE_DAMAGE "its Go function table is damaged or of an unknown kind"

/* Blocks. Returns -ENOENT for a file without code of Go 1.18 or later, and -EBADMSG for damage. */
int go_table_new(const struct elf_headers *headers, const struct source *source, struct go_table **ret);
void go_table_free(struct go_table *table);
DEFINE_SCOPED(struct go_table *, go_table_free)

const struct go_build_info *go_table_build_info(const struct go_table *table);

/* Whether an address lies between the first Go function and the end of the last. Reads nothing. */
bool go_table_covers(const struct go_table *table, uint64_t address);

/* The part of the file that holds the functions' records and frame sizes, for reading ahead. */
struct file_range go_table_unwind_range(const struct go_table *table);

/* Where the first Go function begins and the last one ends. */
struct function_extent go_table_extent(const struct go_table *table);

struct go_function {
	uint64_t entry, end;
	bool is_outermost; /* the runtime's tracebacks end here */
	bool writes_sp;    /* in ways that the frame sizes do not follow */
	bool is_wrapper;   /* made by the compiler, and hidden by the runtime */
	bool is_special;   /* assembly, or known to the runtime's tracebacks */

	/* For the functions below. */
	uint32_t name, start_line, unit;
	uint32_t frame_sizes, files, lines, inline_indexes, inline_tree;
};

/* C code that Go's linker has placed among Go functions is not found, but has its `end` set. */
int go_function_find(const struct go_table *table, const struct source *source, uint64_t address,
                     struct go_function *ret);

/* Blocks. Finds functions of the runtime, which is linked first. One that is missing gets zeros. */
int go_table_find_runtime_functions(const struct go_table *table, const struct source *source,
                                    const char *const *names, size_t count, struct function_extent *ret);

/* A value that holds for a run of instructions. */
struct go_run {
	uint64_t start, end;
	int32_t value;
};

/* How far the stack pointer is below the return address. */
int go_function_frame_size(const struct go_table *table, const struct source *source,
                           const struct go_function *function, uint64_t address, struct go_run *ret);

/* One of the source functions that an instruction belongs to. */
struct go_call {
	uint64_t address; /* of an instruction that has this function's file and line */
	uint32_t name;
	uint32_t start_line; /* 0 before Go 1.20 */
	bool is_wrapper;
};

enum {
	GO_MAX_CALLS = 64
};

/* The calls at an address: the innermost inlined one first, `function` last. Returns how many. */
int go_function_calls(const struct go_table *table, const struct source *source,
                      const struct go_function *function, uint64_t address,
                      struct go_call calls[GO_MAX_CALLS]);

/* Visits each call that is inlined into the function. Their addresses mean nothing. */
int go_function_each_inlined(const struct go_table *table, const struct source *source,
                             const struct go_function *function,
                             void (*visit)(void *context, const struct go_call *call), void *context);

int go_function_line(const struct go_table *table, const struct source *source,
                     const struct go_function *function, uint64_t address, uint32_t *ret);

/* These write terminated text, which is cut short if it does not fit. */
int go_function_file(const struct go_table *table, const struct source *source,
                     const struct go_function *function, uint64_t address, char *out, size_t capacity);
int go_table_name(const struct go_table *table, const struct source *source, uint32_t name, char *out,
                  size_t capacity);
