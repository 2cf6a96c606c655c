#include "symbol/child/range_index.h"

#include "base/arith.h"
#include "base/array.h"
#include "base/scope.h"
#include "symbol/child/must.h"

enum {
	MAX_NESTED = 256, /* ranges that may lie between an address and the start of the one around it */
	LEAST_FOR_RADIX_SORT = 256,
	DIGIT_BITS = 9,
};

void range_index_done(struct range_index *index)
{
	array_done(index);
}

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value)
{
	if (start < end && end - start <= UINT32_MAX)
		must_have_memory(array_push(index, (struct range){ start, end - start, value }));
}

static int by_start(const void *a, const void *b)
{
	const struct range *x = a, *y = b;

	return compare(x->start, y->start) ?: compare(y->value, x->value);
}

static size_t digit_of(const struct range *range, unsigned shift)
{
	return range->start >> shift & ((1U << DIGIT_BITS) - 1);
}

static void distribute(const struct range *from, struct range *to, size_t count, unsigned shift)
{
	size_t places[1U << DIGIT_BITS] = { 0 };

	for (size_t i = 0; i < count; i++)
		places[digit_of(&from[i], shift)]++;
	for (size_t digit = 0, next = 0; digit < COUNT_OF(places); digit++) {
		size_t size = places[digit];

		places[digit] = next;
		next += size;
	}
	for (size_t i = 0; i < count; i++)
		to[places[digit_of(&from[i], shift)]++] = from[i];
}

/* A table of symbols is in no order, and qsort() would be most of the cost of reading it. */
static void radix_sort(struct range_index *index)
{
	scoped(free) struct range *spare = must_allocate(reallocarray(NULL, index->count, sizeof(*spare)));
	uint64_t varying_bits = 0;

	array_each(range, index)
		varying_bits |= range->start ^ index->items[0].start;
	for (unsigned shift = 0; shift < 64 && varying_bits >> shift; shift += DIGIT_BITS) {
		struct range *from = index->items;

		distribute(from, spare, index->count, shift);
		index->items = spare;
		spare = from;
	}
	for (size_t first = 0, past = 0; first < index->count; first = past) {
		while (past < index->count && index->items[past].start == index->items[first].start)
			past++;
		if (past - first > 1)
			qsort(index->items + first, past - first, sizeof(*index->items), by_start);
	}
}

void range_index_seal(struct range_index *index)
{
	if (index->count == 0)
		return;
	if (index->count < LEAST_FOR_RADIX_SORT)
		array_sort(index, by_start);
	else
		radix_sort(index);
	index->items = must_allocate(reallocarray(index->items, index->count, sizeof(*index->items)));
	index->capacity = index->count;
}

const struct range *range_index_before(const struct range_index *index, uint64_t address)
{
	size_t low = 0, high = index->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (index->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &index->items[low - 1] : NULL;
}

const struct range *range_index_find(const struct range_index *index, uint64_t address)
{
	const struct range *last = range_index_before(index, address);
	size_t count = last ? last - index->items + 1 : 0;

	for (size_t i = count; i-- > 0 && count - i <= MAX_NESTED;)
		if (address - index->items[i].start < index->items[i].size)
			return &index->items[i];
	return NULL;
}
