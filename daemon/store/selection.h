/* Which of a store's profiles and samples are meant. All zeros selects everything. For one thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/error.h"

struct matcher {
	char *key;
	char *value;
	bool negated;
	struct matcher_pattern *pattern; /* for =~ and !~ */
};

struct selection {
	int64_t from_ns, to_ns; /* profiles that start in [from, to); 0 leaves that side open */
	const char *types;      /* borrowed: "cpu" or "cpu,wall"; NULL for all */
	ARRAY(struct matcher) matchers;
};

void selection_done(struct selection *selection);

/*
 * Adds KEY=VALUE, KEY!=VALUE, KEY=~PATTERN or KEY!~PATTERN, or returns -EINVAL. A pattern must match
 * the whole value. KEY is the profile's label if there is one, else the sample's; a missing label
 * has the empty value.
 */
int selection_add_matcher(struct selection *selection, const char *text, struct error *err);

bool selection_has_type(const struct selection *selection, const char *type);
bool matcher_accepts(const struct matcher *matcher, const char *value);

/* -E2BIG if a pattern has given up on a value, after which it accepts nothing. */
int selection_check(const struct selection *selection, struct error *err);
