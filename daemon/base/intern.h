/*
 * Gives each distinct run of bytes a number: 1, 2, 3 in the order in which they are first added.
 * With an array beside it, this is also the table for keys that are not numbers. A struct that
 * serves as a key must have no padding. All zeros is an empty table.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/array.h"

struct intern_entry {
	const void *bytes;
	uint32_t size;
	uint32_t hash;
};

struct intern {
	ARRAY(struct intern_entry) entries;
	uint32_t *slots;
	size_t slot_count;
	struct intern_chunk *chunk;
	size_t chunk_bytes; /* of all chunks together */
};

void intern_done(struct intern *table);

/* Returns the number, or 0 when out of memory. */
uint32_t intern_add(struct intern *table, const void *bytes, size_t size);

/* Returns the number, or 0 if the bytes were never added. */
uint32_t intern_find(const struct intern *table, const void *bytes, size_t size);

static inline uint32_t intern_count(const struct intern *table)
{
	return table->entries.count;
}

/* The bytes never move, and are aligned to 8. */
static inline const void *intern_bytes(const struct intern *table, uint32_t number)
{
	return table->entries.items[number - 1].bytes;
}

static inline size_t intern_size(const struct intern *table, uint32_t number)
{
	return table->entries.items[number - 1].size;
}

/* All the memory that the table holds. */
size_t intern_memory_bytes(const struct intern *table);
