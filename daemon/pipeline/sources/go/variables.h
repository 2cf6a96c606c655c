/* Finds the Go runtime's variables without symbols, in the code of the functions that use them. */
#pragma once

#include "object/go_image.h"
#include "object/go_table.h"

enum {
	GO_MAX_REFERENCES = 24
};

/* ELF addresses, each once, in the order of the code. */
struct go_references {
	size_t count;
	uint64_t addresses[GO_MAX_REFERENCES];
};

/* ELF addresses, or 0 for those that were not found. */
struct go_variables {
	uint64_t heap_rate, mutex_rate, block_rate;
	uint64_t goroutines;             /* runtime.allgs */
	struct go_references list_heads; /* the three lists of buckets are among these */
};

/* Blocks. Fails only if the table cannot be read. */
int go_variables_find(const struct go_table *table, const struct go_image *image, struct go_variables *ret);
