/* Who used how much, and when: sums that need no stacks. */
#pragma once

#include "store/reader.h"

enum {
	STORE_MAX_STEPS = 10000
};

/* All zeros gives one group, with no steps. */
struct totals_request {
	const char *sample_type; /* NULL for the profiles' default */

	/* A group for each value of these profile labels, such as service_name... */
	const char *const *keys;
	size_t key_count;
	/* ...or for each instance: all of its profile labels, and its process. */
	bool per_instance;

	/* Above 0, sums over time too. A profile counts in the step in which it starts. */
	int64_t step_ns;
	bool steps_per_group;
};

struct totals_group {
	struct labels labels;
	uint32_t pid; /* per instance; 0 for short-lived processes together */
	int64_t process_start_ns;
	int64_t from_ns, to_ns; /* what its profiles span */
	uint64_t profile_count;
	int64_t total;
	int64_t *steps; /* NULL unless asked for */

	/* Of a state, such as memory in use, the total and each step are the latest reading: of these times.
	 */
	int64_t total_ns, *steps_ns;
};

struct store_totals {
	char *sample_type, *unit;          /* NULL if nothing is selected */
	struct totals_group all;           /* has steps whenever step_ns is set */
	ARRAY(struct totals_group) groups; /* the largest total first */

	/* Steps cover the selection's range, and where that is open, the store's. */
	int64_t first_step_ns, step_ns;
	size_t step_count;
};

void store_totals_done(struct store_totals *totals);

/* An empty selection is no error. -EINVAL: mixed or unknown sample types, or too many steps. */
int store_totals(struct store_reader *reader, const struct selection *selection,
                 const struct totals_request *request, struct store_totals *ret, struct error *err);
