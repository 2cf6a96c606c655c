/* Small arithmetic that C lacks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define min(a, b)                                                                                            \
	({                                                                                                   \
		typeof(a) min_a_ = (a);                                                                      \
		typeof(b) min_b_ = (b);                                                                      \
		min_a_ < min_b_ ? min_a_ : min_b_;                                                           \
	})
#define max(a, b)                                                                                            \
	({                                                                                                   \
		typeof(a) max_a_ = (a);                                                                      \
		typeof(b) max_b_ = (b);                                                                      \
		max_a_ > max_b_ ? max_a_ : max_b_;                                                           \
	})

/* -1, 0 or 1, for qsort(). */
#define compare(a, b) (((a) > (b)) - ((a) < (b)))

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* `alignment` is a power of two. */
static inline uint64_t align_down(uint64_t value, uint64_t alignment)
{
	return value & ~(alignment - 1);
}

static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
	return align_down(value + alignment - 1, alignment);
}

/* Whether [offset, offset + size) lies within [0, limit). Cannot overflow. */
static inline bool range_fits(uint64_t offset, uint64_t size, uint64_t limit)
{
	return offset <= limit && size <= limit - offset;
}

/* Sums stop at the limits of int64_t. */
static inline int64_t saturating_add(int64_t a, int64_t b)
{
	int64_t sum;

	return __builtin_add_overflow(a, b, &sum) ? (b < 0 ? INT64_MIN : INT64_MAX) : sum;
}
