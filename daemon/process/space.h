/*
 * The executable mappings of an address space. Forked processes and waiting samples share one
 * until it changes, so whoever holds a reference keeps the mappings of that moment. NULL is empty.
 */
#pragma once

#include "base/array.h"
#include "process/mapped_file.h"

struct module;

struct mapping {
	uint64_t start, end;
	uint64_t file_offset;
	int64_t mapped_ns;        /* or a later moment, if it was read from /proc */
	struct mapped_file *file; /* NULL for anonymous memory */

	/* Filled in when a sample first needs them. */
	struct module *module;
	uint64_t bias;
};

struct space {
	unsigned references;
	ARRAY(struct mapping) mappings; /* the highest first, as that is the order in which mmap fills */
};

struct space *space_ref(struct space *space);
void space_unref(struct space *space);

/*
 * Lays a mapping over whatever was there, with its own references. These return 0, or -ENOMEM and
 * change nothing.
 */
int space_map(struct space **space, const struct mapping *mapping);
int space_unmap(struct space **space, uint64_t start, uint64_t end);

/* The highest mapping that overlaps [start, end), or NULL. */
struct mapping *space_find_overlap(const struct space *space, uint64_t start, uint64_t end);

static inline struct mapping *space_find(const struct space *space, uint64_t address)
{
	return space_find_overlap(space, address, address + 1);
}
