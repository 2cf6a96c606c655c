/* A segment's strings, frames and call tree, as a reader holds them. IDs count from 1; 0 is none. */
#pragma once

#include "store/block.h"
#include "store/database.h"
#include "store/pairs.h"

/* In the order in which they are stored. */
enum dictionary_table {
	TABLE_STRINGS,
	TABLE_MAPPINGS,
	TABLE_FUNCTIONS,
	TABLE_LOCATIONS,
	TABLE_COUNT,
};

/* Records stay encoded until they are used. */
struct record_table {
	struct buffer bytes;
	ARRAY(uint32_t) ends;
};

/* All zeros is empty. */
struct dictionary {
	int64_t segment;
	int64_t string_parts, frame_parts; /* how many are loaded */
	struct record_table tables[TABLE_COUNT];
	ARRAY(struct pair) nodes; /* (parent, location); a parent's ID is below its child's */
};

void dictionary_done(struct dictionary *dictionary);

/*
 * Brings the strings, or the rest, up to date with this segment. It stops short of a damaged part,
 * so that the profiles from before that part can still be read.
 */
int dictionary_load(struct dictionary *dictionary, struct database *db, struct block_codec *codec,
                    int64_t segment, bool frames, struct error *err);

static inline uint32_t dictionary_count(const struct dictionary *dictionary, enum dictionary_table table)
{
	return dictionary->tables[table].ends.count;
}

/* The ID must be from 1 to the count. */
static inline struct cursor dictionary_record(const struct dictionary *dictionary,
                                              enum dictionary_table table, uint32_t id)
{
	const struct record_table *records = &dictionary->tables[table];
	uint32_t start = id > 1 ? records->ends.items[id - 2] : 0;

	return cursor_over(records->bytes.bytes + start, records->ends.items[id - 1] - start);
}

/* The ID must be at most the count. */
static inline const char *dictionary_string(const struct dictionary *dictionary, uint32_t id)
{
	return id ? (const char *)dictionary_record(dictionary, TABLE_STRINGS, id).next : "";
}
