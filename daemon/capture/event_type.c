#include "capture/event_type.h"

#include "base/arith.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"

/*
 * Software events come in bursts, which the kernel's search for a period that yields a frequency
 * follows badly. They have a fixed period, and a prime one, so as not to fall in step with a loop.
 */
static const struct event_type event_types[] = {
	{ "cpu-clock", "cpu", "nanoseconds", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "page-faults", "page_faults", "count", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 31 },
	{ "minor-faults", "minor_faults", "count", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, 31 },
	{ "major-faults", "major_faults", "count", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1 },
	{ "context-switches", "context_switches", "count", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES,
	  1, true },
	{ "cpu-migrations", "cpu_migrations", "count", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS, 1,
	  true },
	{ "cycles", "cycles", "count", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", "instructions", "count", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "cache-references", "cache_references", "count", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", "cache_misses", "count", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "branches", "branches", "count", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", "branch_misses", "count", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
};

int event_type_find(const char *name, const struct event_type **ret, struct error *err)
{
	scoped_value(buffer_done) struct buffer names = { 0 };

	for (size_t i = 0; i < COUNT_OF(event_types); i++) {
		if (!name || text_equal(name, event_types[i].name)) {
			*ret = &event_types[i];
			return 0;
		}
		buffer_printf(&names, "%s%s", i ? ", " : "", event_types[i].name);
	}
	return error_set(err, -EINVAL, "unknown event '%s'; use one of %s", name, buffer_text(&names));
}

bool event_type_is_time(const struct event_type *event)
{
	return event == &event_types[0];
}

struct perf_event_attr event_type_attributes(const struct event_type *event, unsigned frequency_hz)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = event->perf_type,
		.config = event->perf_config,
		.sample_period = event->fixed_period,
		.disabled = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};

	if (event_type_is_time(event)) {
		attributes.sample_period = SECOND_NS / frequency_hz;
	} else if (!event->fixed_period) {
		attributes.freq = true;
		attributes.sample_freq = frequency_hz;
	}
	return attributes;
}
