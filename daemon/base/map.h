/* A hash table from 64-bit numbers to non-NULL pointers. All zeros is an empty map. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_slot {
	uint64_t key;
	void *value;
};

struct map {
	struct map_slot *slots;
	size_t capacity;
	size_t count;
};

/* Frees the table, not the values. */
void map_done(struct map *map);

void *map_get(const struct map *map, uint64_t key);

/* Adds or replaces. Returns 0 or -ENOMEM; replacing cannot fail. */
int map_put(struct map *map, uint64_t key, void *value);

/* Returns the value that was there, or NULL. */
void *map_remove(struct map *map, uint64_t key);

/*
 * Removes the entries for which `drop` returns true; it may free the value then. It can be asked
 * twice about an entry that stays, and must not touch the map.
 */
void map_remove_if(struct map *map, bool (*drop)(void *value, void *context), void *context);

/* Loops with `slot` pointing at each entry. No entry may be added or removed meanwhile. */
#define map_each(slot, map) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */                                 \
	for (struct map_slot *slot = map_next((map), NULL); (slot); (slot) = map_next((map), (slot)))

struct map_slot *map_next(const struct map *map, const struct map_slot *previous);
