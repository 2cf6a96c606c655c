#include "base/map.h"

#include <errno.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/headroom.h"

void map_done(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}

/* The key's slot, or the empty one where it belongs. */
static struct map_slot *probe(const struct map *map, uint64_t key)
{
	size_t mask = map->capacity - 1;
	size_t at = hash_number(key) & mask;

	while (map->slots[at].value && map->slots[at].key != key)
		at = (at + 1) & mask;
	return &map->slots[at];
}

static int resize(struct map *map, size_t capacity)
{
	if (capacity > map->capacity && !headroom_allows(capacity * sizeof(struct map_slot)))
		return -ENOMEM;

	struct map resized = { calloc(capacity, sizeof(struct map_slot)), capacity, map->count };

	if (!resized.slots)
		return -ENOMEM;
	map_each(slot, map)
		*probe(&resized, slot->key) = *slot;
	free(map->slots);
	*map = resized;
	return 0;
}

void *map_get(const struct map *map, uint64_t key)
{
	return map->count ? probe(map, key)->value : NULL;
}

int map_put(struct map *map, uint64_t key, void *value)
{
	if (!map_get(map, key)) {
		if (map->count >= map->capacity / 4 * 3 &&
		    resize(map, map->capacity ? map->capacity * 2 : 8) < 0)
			return -ENOMEM;
		map->count++;
	}
	*probe(map, key) = (struct map_slot){ key, value };
	return 0;
}

/* Empties a slot and moves later entries of its run back, so that there are no tombstones. */
static void vacate(struct map *map, size_t hole)
{
	size_t mask = map->capacity - 1;

	for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
		size_t home = hash_number(map->slots[at].key) & mask;

		if (((at - home) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].value = NULL;
	map->count--;
}

void *map_remove(struct map *map, uint64_t key)
{
	void *value = map_get(map, key);

	if (value)
		vacate(map, probe(map, key) - map->slots);
	return value;
}

void map_remove_if(struct map *map, bool (*drop)(void *value, void *context), void *context)
{
	for (size_t at = 0; at < map->capacity; at++)
		while (map->slots[at].value && drop(map->slots[at].value, context))
			vacate(map, at);

	/* If shrinking fails, the larger table still serves. */
	if (map->capacity > 64 && map->count < map->capacity / 16)
		(void)resize(map, map->capacity / 4);
}

struct map_slot *map_next(const struct map *map, const struct map_slot *previous)
{
	for (size_t at = previous ? previous - map->slots + 1 : 0; at < map->capacity; at++)
		if (map->slots[at].value)
			return &map->slots[at];
	return NULL;
}
