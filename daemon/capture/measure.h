/* The perf events that can be sampled. */
#pragma once

#include <linux/perf_event.h>

#include "capture/capture.h"

struct measure {
	const char *name;        /* as --event spells it */
	const char *type, *unit; /* of the profile's values */
	uint32_t perf_type;
	uint64_t perf_config;
	uint64_t fixed_period; /* 0 if the frequency decides */
	bool happens_in_kernel;
};

/* NULL names CPU time. Fails with -EINVAL. */
int measure_find(const char *name, const struct measure **ret, struct error *err);

bool measure_is_time(const struct measure *measure);

/* A disabled event on the monotonic clock. */
struct perf_event_attr measure_attributes(const struct measure *measure, unsigned frequency_hz);
