/* The samples and process events of one command, in time order. They hold stack bytes, and stay in memory. */
#pragma once

#include "base/array.h"
#include "capture/capture.h"

struct tape_item {
	void *record; /* a sample as it was in the ring, or NULL */
	size_t record_bytes;
	struct process_event event;
};

struct tape {
	ARRAY(struct tape_item) items; /* the exits come last, so that all processes are alive together */
	size_t samples, sample_bytes, events;
	size_t processes, threads, files;
	uint32_t highest_tid;
};

int tape_record(struct tape *tape, char *const *command, struct error *err);
void tape_done(struct tape *tape);
