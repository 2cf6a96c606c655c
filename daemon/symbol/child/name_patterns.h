/* Which names of functions a user's patterns mean, and which they may have been meant to. */
#pragma once

#include "base/array.h"
#include "base/spelling.h"
#include "symbol/functions.h"

enum {
	MAX_NEAR_NAMES = 5,
};

struct name_pattern {
	const char *text;
	uint64_t bit;
	bool has_matched, wants_near;
	char letters[SPELLING_MAX_LETTERS + 1];
	struct near_name {
		char *name;
		size_t distance;
	} near[MAX_NEAR_NAMES]; /* the nearest first */
	size_t near_count;
};

/* All zeros is empty. */
struct name_patterns {
	struct name_pattern *items;
	size_t count, capacity;
};

/* Borrows the text. Returns 0 or -ENOMEM. */
int name_patterns_add(struct name_patterns *patterns, const char *text, bool wants_near);
void name_patterns_done(struct name_patterns *patterns);

/* Returns the bits of those that match. The others note the name if it is near. */
uint64_t name_patterns_match(struct name_patterns *patterns, const char *name, const char *system_name);

/* Whether the program's author wrote it, as far as its name tells. */
bool native_name_is_own(const char *name);
bool go_name_is_own(const char *name, const char *module);
