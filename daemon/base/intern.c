#include "base/intern.h"

#include <string.h>

#include "base/arith.h"
#include "base/hash.h"
#include "base/headroom.h"

struct intern_chunk {
	struct intern_chunk *previous;
	size_t used;
	size_t capacity;
	uint8_t bytes[];
};

void intern_done(struct intern *table)
{
	while (table->chunk) {
		struct intern_chunk *previous = table->chunk->previous;

		free(table->chunk);
		table->chunk = previous;
	}
	array_done(&table->entries);
	free(table->slots);
	*table = (struct intern){ 0 };
}

/* The slot that holds the bytes' number, or the empty one where it belongs. */
static uint32_t *probe(const struct intern *table, const void *bytes, size_t size, uint32_t hash)
{
	size_t mask = table->slot_count - 1;

	for (size_t at = hash & mask;; at = (at + 1) & mask) {
		if (!table->slots[at])
			return &table->slots[at];

		const struct intern_entry *entry = &table->entries.items[table->slots[at] - 1];
		if (entry->hash == hash && entry->size == size &&
		    (!size || !memcmp(entry->bytes, bytes, size)))
			return &table->slots[at];
	}
}

static int grow_slots(struct intern *table)
{
	size_t count = table->slot_count ? table->slot_count * 2 : 16;
	uint32_t *slots = headroom_allows(count * sizeof(*slots)) ? calloc(count, sizeof(*slots)) : NULL;

	if (!slots)
		return -ENOMEM;
	for (size_t i = 0; i < table->entries.count; i++) {
		size_t at = table->entries.items[i].hash & (count - 1);

		while (slots[at])
			at = (at + 1) & (count - 1);
		slots[at] = i + 1;
	}
	free(table->slots);
	table->slots = slots;
	table->slot_count = count;
	return 0;
}

static const void *keep_bytes(struct intern *table, const void *bytes, size_t size)
{
	struct intern_chunk *chunk = table->chunk;
	size_t needed = align_up(size, 8);

	if (!chunk || needed > chunk->capacity - chunk->used) {
		size_t capacity = max(needed, min(table->chunk_bytes + 256, 64 * KIB));

		chunk = headroom_allows(capacity) ? malloc(sizeof(*chunk) + capacity) : NULL;
		if (!chunk)
			return NULL;
		*chunk = (struct intern_chunk){ .previous = table->chunk, .capacity = capacity };
		table->chunk = chunk;
		table->chunk_bytes += capacity;
	}

	uint8_t *kept = chunk->bytes + chunk->used;
	if (size)
		memcpy(kept, bytes, size);
	chunk->used += needed;
	return kept;
}

uint32_t intern_add(struct intern *table, const void *bytes, size_t size)
{
	if (size > UINT32_MAX || table->entries.count >= INT32_MAX)
		return 0;
	if (table->entries.count >= table->slot_count / 2 && grow_slots(table) < 0)
		return 0;

	uint32_t hash = hash_bytes(bytes, size);
	uint32_t *slot = probe(table, bytes, size, hash);
	if (*slot)
		return *slot;

	const void *kept = keep_bytes(table, bytes, size);
	if (!kept || array_push(&table->entries, (struct intern_entry){ kept, size, hash }) < 0)
		return 0;
	return *slot = table->entries.count;
}

uint32_t intern_find(const struct intern *table, const void *bytes, size_t size)
{
	return table->slot_count ? *probe(table, bytes, size, hash_bytes(bytes, size)) : 0;
}

size_t intern_memory_bytes(const struct intern *table)
{
	return table->chunk_bytes + table->slot_count * sizeof(*table->slots) +
	       table->entries.capacity * sizeof(*table->entries.items);
}
