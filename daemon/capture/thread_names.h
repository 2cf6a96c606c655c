/* The names of threads, which the plain perf sampler's samples lack: from events, else from /proc. */
#pragma once

#include "base/map.h"
#include "capture/capture.h"

/* All zeros is an empty table. */
struct thread_names {
	struct map by_tid;
};

void thread_names_done(struct thread_names *names);

void thread_names_apply(struct thread_names *names, const struct process_event *event);

/* Fills in the names of the sample's process and thread, as far as they can be known. */
void thread_names_fill(struct thread_names *names, struct sample *sample);

/* Forgets the threads that had ended by the previous call. */
void thread_names_sweep(struct thread_names *names);
