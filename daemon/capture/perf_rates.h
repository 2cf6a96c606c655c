/* Rates by process for the plain perf sampler, whose kernel side cannot skip a tick. */
#pragma once

#include "base/map.h"
#include "capture/capture.h"

#include "rate.h"

/* All zeros is none. */
struct perf_rates {
	struct map by_pid;
	__u64 elapsed_ns; /* of the processes that have no rate of their own */
};

void perf_rates_clear(struct perf_rates *rates);
void perf_rates_set(struct perf_rates *rates, uint32_t pid, struct rate rate);

/* Forgets the rate of a process whose labels may have changed. */
void perf_rates_apply(struct perf_rates *rates, const struct process_event *event);

/* Returns the weight of the process's sample, or 0 if it is skipped. */
uint64_t perf_rates_tick(struct perf_rates *rates, uint32_t pid, const struct sampler_pace *pace);
