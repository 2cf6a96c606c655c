/*
 * Which function was where, and when. Code that is overwritten in any part is gone as a whole, but is
 * remembered for the samples that were taken before. Set `bytes_of_all` and leave the rest zero.
 */
#pragma once

#include "runtime/jit/code.h"

enum {
	JIT_MAX_TABLE_BYTES = 48 << 20,
	JIT_MAX_BYTES_OF_ALL_TABLES = 192 << 20,
	JIT_MAX_RETIRED = 16384,
};

struct jit_placement {
	uint64_t start, end;
	struct jit_code *code;
	int64_t since_ns; /* 0 if the file does not say */
};

/* A moment that is known only to lie between these two. */
struct jit_moment {
	int64_t earliest_ns, latest_ns;
};

struct jit_table {
	void *live; /* a search tree of placements that do not overlap */
	ARRAY(struct jit_retired {
		struct jit_placement placement;
		struct jit_moment end;
	}) retired;           /* the oldest first */
	int64_t changed_ns;   /* nothing was retired after this */
	int64_t forgotten_ns; /* the end of the latest retired code that is no longer kept */
	size_t memory_bytes;
	size_t *bytes_of_all; /* shared with the other tables */
	size_t most_of_all;   /* 0, or a lower limit for that than JIT_MAX_BYTES_OF_ALL_TABLES */
	bool is_full;         /* some code was left out */
};

void jit_table_done(struct jit_table *table);

/* `written` is when the file got the change, for one that has no time of its own. */
void jit_table_apply(struct jit_table *table, const struct jit_change *change, struct jit_moment written);

/* For a file that was written anew, perhaps more than once: what it now says holds only from then on. */
void jit_table_retire_all(struct jit_table *table, struct jit_moment end);
void jit_table_forget_retired(struct jit_table *table, int64_t before_ns);

/* Returns NULL if there was no code at that time, or if it could have been either of two. */
const struct jit_placement *jit_table_find(const struct jit_table *table, uint64_t address, int64_t time_ns);
