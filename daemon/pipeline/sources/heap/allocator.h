/* Finds an allocator in an ELF file, and the places where it is to be probed. Blocks: for workers only. */
#pragma once

#include "capture/uprobes.h"

struct uprobe_sites {
	struct uprobe_site *items;
	size_t count, capacity;
};

/* The cookies are of enum heap_place. A file without an allocator has no sites. */
struct allocator {
	struct uprobe_sites entries;
	struct uprobe_sites returns;             /* some of the entries again, for return probes */
	struct uprobe_sites return_instructions; /* of the functions that may throw */
	bool is_go, is_dynamic;
	bool lacks_new; /* not all the returns of its operator new could be found */
};

/* `allocator` starts as zeros, and needs allocator_done() even after a failure. */
int allocator_find(struct allocator *allocator, int fd, struct error *err);
void allocator_done(struct allocator *allocator);
