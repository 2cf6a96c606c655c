/* Reads many perf rings as one, in time order. Times are on the kernel's monotonic clock. */
#pragma once

#include "base/array.h"
#include "capture/capture.h"
#include "capture/perf_ring.h"

struct perf_merge_entry {
	struct perf_ring *ring;
	struct perf_ring_item item;
};

struct perf_merge {
	ARRAY(struct perf_merge_entry) heap; /* the earliest first */
	uint8_t *spare;
	const struct perf_event_attr *sampling;
	int64_t clock_offset_ns;
	uint64_t events_lost, samples_lost;
};

/* Returns 0 or -ENOMEM. `sampling` is borrowed. */
int perf_merge_init(struct perf_merge *merge, size_t ring_count, const struct perf_event_attr *sampling,
                    int64_t clock_offset_ns);
void perf_merge_done(struct perf_merge *merge);

/* A pass covers the rings that are added to it and that are not empty at that moment. */
void perf_merge_begin_pass(struct perf_merge *merge);
void perf_merge_add(struct perf_merge *merge, struct perf_ring *ring);

void perf_merge_deliver_until(struct perf_merge *merge, int64_t time_ns, const struct capture_sink *sink);
