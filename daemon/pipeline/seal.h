/* Turns a closed interval into labelled profiles, which never change again. */
#pragma once

#include "pipeline/held.h"
#include "pipeline/interval.h"
#include "pipeline/pipeline.h"

struct seal_context {
	const struct pipeline_options *options;
	const struct capture_measure *measure;
	const struct policy *policy;  /* for GROUP_BY_LABELS */
	struct held *held;            /* takes the profiles whose labels are not final */
	struct sample_counts *counts; /* takes all other samples, as kept or dropped */

	/* Called after every little while. It may take samples, but must leave the interval as it is. */
	void (*keep_up)(void *context);
	void *context;
};

/* Returns NULL when out of memory. */
struct profile_batch *seal_interval(const struct interval *interval, const struct seal_context *context);
