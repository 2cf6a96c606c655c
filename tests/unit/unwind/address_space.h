/* The code that a live process has mapped, found through /proc, as the unwinder asks for it. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "unwind/unwind.h"

struct mapped_code {
	uint64_t start, end;
	char path[256];
	struct code code;
	struct memory_source memory;
};

/* Starts as zeros but for `pid`. */
struct address_space {
	pid_t pid;
	ARRAY(struct mapped_code *) mapped;
};

void address_space_done(struct address_space *space);

/* A `find_code` whose context is an address space. The owner is a `struct mapped_code`. */
struct code address_space_find_code(void *space, uint64_t address);

/* The end of the mapping that holds an address, or 0. */
uint64_t address_space_mapping_end(const struct address_space *space, uint64_t address);

/* Returns how many bytes could be read. */
size_t address_space_read(const struct address_space *space, uint64_t address, void *bytes, size_t size);
