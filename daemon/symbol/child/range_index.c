#include "symbol/child/range_index.h"

#include "base/arith.h"
#include "base/array.h"
#include "symbol/child/must.h"

enum {
	MAX_NESTED = 256 /* ranges that may lie between an address and the start of the one around it */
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

void range_index_seal(struct range_index *index)
{
	if (index->count == 0)
		return;
	array_sort(index, by_start);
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
