/* Turns the buckets of heap, mutex and block into findings, scaled as runtime/pprof scales them. */
#pragma once

#include "pipeline/sources/go/bucket_list.h"
#include "pipeline/sources/go/findings.h"

struct go_counters {
	struct go_bucket_list list;
	int64_t rate;       /* the last that was on, or 0 */
	bool has_baseline;  /* until then, what has been counted is not passed on */
	bool has_collected; /* the heap's records have been published at least once */
};

/* Adds what was counted since the last call, and what is live. Fails as go_bucket_list_extend() does. */
int go_counters_read(struct go_counters *counters, struct go_program *program, double tick_ns,
                     struct go_findings *findings);
