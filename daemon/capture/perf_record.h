/* What we ask the kernel to write into perf rings, and how it is read back. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "capture/capture.h"

/* An event that counts nothing and reports forks, execs, mappings and exits. */
struct perf_event_attr perf_process_event_attributes(void);

/* Makes an event write samples, each with up to `stack_bytes` of the user stack. */
void perf_ask_for_stacks(struct perf_event_attr *attributes, uint32_t stack_bytes);

struct perf_record {
	enum {
		PERF_RECORD_IS_OTHER,
		PERF_RECORD_IS_EVENT,
		PERF_RECORD_IS_SAMPLE,
		PERF_RECORD_IS_LOSS,
	} kind;
	/* These lack their time, and point into the record's bytes and into this struct. */
	struct process_event event;
	struct sample sample;
	struct memory_window window;
	uint64_t lost_count;
};

/* `sampling` are the attributes of the event that wrote any sample. */
void perf_record_decode(struct cursor bytes, const struct perf_event_attr *sampling,
                        struct perf_record *record);
