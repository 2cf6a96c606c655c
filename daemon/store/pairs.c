#include "store/pairs.h"

#include "base/hash.h"

void pairs_done(struct pairs *pairs)
{
	free(pairs->items);
	free(pairs->slots);
	*pairs = (struct pairs){ 0 };
}

/* The slot that holds the pair's number, or the empty one where it belongs. */
static uint32_t *probe(const struct pairs *pairs, struct pair pair)
{
	uint64_t hash = ((uint64_t)pair.first << 32 | pair.second) * pairs->multiplier;
	size_t mask = pairs->slot_count - 1;

	hash = (hash ^ (hash >> 32)) * pairs->multiplier;
	for (size_t at = (hash >> 32) & mask;; at = (at + 1) & mask) {
		uint32_t number = pairs->slots[at];

		if (!number || (pairs->items[number - 1].first == pair.first &&
		                pairs->items[number - 1].second == pair.second))
			return &pairs->slots[at];
	}
}

static int grow_slots(struct pairs *pairs)
{
	size_t count = pairs->slot_count ? pairs->slot_count * 2 : 64;
	uint32_t *slots = calloc(count, sizeof(*slots));

	if (!slots)
		return -ENOMEM;
	free(pairs->slots);
	pairs->slots = slots;
	pairs->slot_count = count;
	pairs->multiplier = hash_number(count) | 1;
	for (size_t i = 0; i < pairs->count; i++)
		*probe(pairs, pairs->items[i]) = i + 1;
	return 0;
}

uint32_t pairs_add(struct pairs *pairs, uint32_t first, uint32_t second)
{
	struct pair pair = { first, second };

	/* In a tree, most nodes are only children, and were added right after their parent. */
	if (first < pairs->count && pairs->items[first].first == first &&
	    pairs->items[first].second == second)
		return first + 1;
	if (pairs->count >= INT32_MAX || (pairs->count >= pairs->slot_count / 2 && grow_slots(pairs) < 0))
		return 0;

	uint32_t *slot = probe(pairs, pair);
	if (!*slot && array_push(pairs, pair) == 0)
		*slot = pairs->count;
	return *slot;
}
