/*
 * Maglev writes no position table. But each of its exits to the deoptimizer has a position, and its calls
 * and checks each lead to an exit. Code between two of them is given to the function that holds both.
 */
#pragma once

#include "runtime/v8/code.h"

struct v8_site {
	uint32_t offset;
	struct v8_position position;
};

struct v8_sites {
	struct v8_site *items;
	size_t count, capacity;
};

/* The last bytes of the calls and checks, in order, each with an inlining of the code's. None at any damage.
 */
void v8_maglev_sites(struct v8_heap *heap, uint64_t object, const struct v8_code *code,
                     struct v8_sites *sites);

/* The row for what lies between two rows' places. */
struct v8_row v8_maglev_row_between(const struct v8_code *code, struct v8_row before, struct v8_row after);
