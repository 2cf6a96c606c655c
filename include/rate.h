/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One timer serves processes that are sampled at different rates: slower ones skip some of its ticks. */
#pragma once

#include <linux/types.h>

enum {
	MAX_RATES = 4096
};

struct rate {
	__u64 period_ns; /* 0 for no samples at all */
	__u64 elapsed_ns;
};

/* Counts a tick of the timer. Returns the weight of the sample to take, or 0 for none. */
static inline __u64 rate_tick(__u64 *elapsed_ns, __u64 period_ns, __u64 tick_ns)
{
	if (period_ns <= tick_ns)
		return period_ns ? tick_ns : 0;

	__u64 before_ns = __sync_fetch_and_add(elapsed_ns, tick_ns);
	return before_ns % period_ns + tick_ns >= period_ns ? period_ns : 0;
}

/* What the daemon changes while the sampler runs. */
struct sampler_pace {
	__u64 tick_ns;             /* 0 unless the event is a timer */
	__u64 period_ns;           /* of a process that has no rate of its own */
	__u64 generation;          /* part of each rate's key, so that raising it forgets them all */
	__u64 budget_bytes_per_ms; /* of stack, per CPU */
};
