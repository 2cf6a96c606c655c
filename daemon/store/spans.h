/* A set of numbers, as ranges. All zeros is an empty set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

/* From `first` up to, but without, `past`. */
struct span {
	int64_t first, past;
};

static inline bool span_is_empty(struct span span)
{
	return span.first >= span.past;
}

struct span span_overlap(struct span a, struct span b);

/* In order, and apart. Release with array_done(). */
struct spans {
	struct span *items;
	size_t count, capacity;
};

/* Returns 0, or -ENOMEM with the set unchanged. */
int spans_remove(struct spans *spans, struct span gone);

/* The first run of members within these bounds; empty if there is none. */
struct span spans_first_in(const struct spans *spans, struct span bounds);
struct span spans_last_in(const struct spans *spans, struct span bounds);

int64_t spans_count_in(const struct spans *spans, struct span bounds);
