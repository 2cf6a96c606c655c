/* Reads a function's machine code to say where a probe of it goes. Addresses are ELF addresses. */
#pragma once

#include "object/elf_headers.h"
#include "object/object.h"

struct probed_file {
	const struct object *object;
	const struct elf_headers *headers;
	const struct source *source;
};

struct addresses {
	uint64_t *items;
	size_t count, capacity;
};

/*
 * The kernel emulates pushes and jumps under a probe, and single-steps the rest at several times the cost.
 * Returns the first cheap place that every call passes with the stack pointer and its first
 * `argument_count` arguments as they came; or else the function's start.
 */
uint64_t cheapest_entry(const struct probed_file *file, uint64_t start, unsigned argument_count);

/*
 * Adds the return instructions of the function and of those in the file that it jumps to, unless they are
 * there. Fails with -ENOEXEC if some of that code cannot be told apart into instructions for certain.
 */
int find_return_instructions(const struct probed_file *file, uint64_t start, struct addresses *returns);
