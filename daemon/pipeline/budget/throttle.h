/*
 * Feeds the CPU guard with what the daemon, its children and the BPF sampler spend, and has the pacer follow
 * it. The rate changes only between intervals, so that each profile has one period. All zeros does nothing.
 */
#pragma once

#include "pipeline/budget/cpu_guard.h"
#include "pipeline/pacer.h"

struct throttle {
	struct pacer *pacer; /* borrowed */
	double wanted_limit; /* in CPUs, or a CPU_LIMIT_; the caller may change it */
	unsigned cpus;
	struct cpu_guard guard;
	bool has_warned;
};

void throttle_start(struct throttle *throttle, struct pacer *pacer, double wanted_limit, int64_t now_ns);

/* In CPUs; 0 for none. */
double throttle_limit(const struct throttle *throttle);

/* Call it every second or so. Returns whether the rate is to change, for which the interval should end. */
bool throttle_review(struct throttle *throttle, int64_t interval_ns, int64_t now_ns);

/* Call it as an interval ends, once its samples have been read. */
void throttle_apply(struct throttle *throttle);
