/*
 * Numbers distinct pairs 1, 2, 3, as base/intern.h does for bytes, in half the memory. A call tree
 * is such a table, of (parent, location). All zeros is an empty table.
 */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct pair {
	uint32_t first, second;
};

struct pairs {
	struct pair *items; /* number 1 is at index 0 */
	size_t count, capacity;
	uint32_t *slots;
	size_t slot_count;
	uint64_t multiplier;
};

void pairs_done(struct pairs *pairs);

/* Returns the number, or 0 when out of memory. */
uint32_t pairs_add(struct pairs *pairs, uint32_t first, uint32_t second);

static inline size_t pairs_memory_bytes(const struct pairs *pairs)
{
	return pairs->capacity * sizeof(*pairs->items) + pairs->slot_count * sizeof(*pairs->slots);
}
