/* Address ranges, which may nest or repeat, each with a number. All zeros is an empty index. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct range {
	uint64_t start;
	uint32_t size;
	uint32_t value;
};

struct range_index {
	struct range *items;
	size_t count, capacity;
};

void range_index_done(struct range_index *index);

/* Leaves out a range that is empty or of 4 GiB or more. */
void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value);

/* Ends the adding. */
void range_index_seal(struct range_index *index);

/* The range that starts last at or before an address, whether it holds it or not; or NULL. */
const struct range *range_index_before(const struct range_index *index, uint64_t address);

/*
 * Of the ranges that hold an address, the one that starts last, and among those the one of the lowest
 * value; or NULL. The others with that start come just before it in `items`.
 */
const struct range *range_index_find(const struct range_index *index, uint64_t address);
