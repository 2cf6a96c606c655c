/* The kernel's functions by address, packed tightly since they stay in memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/array.h"
#include "base/buffer.h"

enum {
	KERNEL_NAME_MAX_BYTES = 512 /* with the NUL */
};

/* Code outside the kernel's own image: a module, or the one function that starts there. */
struct kernel_extent {
	uint64_t start, size;
	char module[64]; /* "" for a BPF function */
};

struct kernel_extents {
	struct kernel_extent *items;
	size_t count, capacity;
};

struct kallsyms_block {
	uint64_t start;
	size_t offset;
};

/* All zeros is an empty table. */
struct kallsyms {
	ARRAY(struct kallsyms_block) blocks;
	struct buffer packed;
	uint64_t text_start, text_end; /* of the kernel's own image, whose names never change */
};

/*
 * Reads the format of /proc/kallsyms into an empty table. That gives no sizes, so a function ends at the
 * next symbol, or sooner if `extents` says so; it sorts them. Returns -EPERM if addresses are hidden.
 */
int kallsyms_read(struct kallsyms *table, FILE *file, struct kernel_extents *extents);
void kallsyms_done(struct kallsyms *table);

/* Section bounds and the padding before each function are listed as code, but name none. */
bool kallsyms_is_marker(const char *name);

bool kallsyms_find(const struct kallsyms *table, uint64_t address, char name[KERNEL_NAME_MAX_BYTES]);
