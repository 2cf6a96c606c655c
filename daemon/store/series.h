/* What profiles of one series have in common: type, labels, and the layout of their samples. */
#pragma once

#include "profile/labels.h"
#include "profile/profile.h"
#include "store/database.h"

struct type_and_unit {
	const char *type, *unit;
};

struct series {
	int64_t id;
	const char *type;
	struct labels labels;

	struct type_and_unit period_type, columns[PROFILE_MAX_VALUES];
	unsigned width;
	const char *default_type; /* "" for the last */
	unsigned default_column;
	uint32_t state_columns; /* a bit for each that is; see profile/state_column.h */
	ARRAY(const char *) sample_keys;

	struct buffer text; /* owns the strings above */
};

/* Appends the `layout` column for a profile. */
void series_encode_layout(const struct profile *profile, struct buffer *out);

/* -EBADMSG: missing or damaged. */
int series_read(struct database *db, int64_t id, struct series *ret, struct error *err);
void series_done(struct series *series);

bool series_has_sample_key(const struct series *series, const char *key);
