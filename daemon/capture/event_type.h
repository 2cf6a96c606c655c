/* The perf events that can be sampled. */
#pragma once

#include <linux/perf_event.h>

#include "capture/capture.h"

struct event_type {
	const char *name;        /* as --event spells it */
	const char *type, *unit; /* of the profile's values */
	uint64_t perf_type, perf_config;
	uint64_t fixed_period; /* 0 if the frequency decides */
	bool happens_in_kernel;
};

/* NULL names CPU time. Fails with -EINVAL. */
int event_type_find(const char *name, const struct event_type **ret, struct error *err);

bool event_type_is_time(const struct event_type *event);

/* A disabled event on the monotonic clock. */
struct perf_event_attr event_type_attributes(const struct event_type *event, unsigned frequency_hz);
