/*
 * Threads for calls that may never return, such as a read from NFS or FUSE. A worker whose job
 * outlasts the deadline is abandoned and replaced. All functions belong to one owning thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/scope.h"

/*
 * The first member of the caller's own job. A job owns all that `run` touches: an abandoned one
 * may go on after its owner is gone.
 */
struct job {
	void (*run)(struct job *job);  /* on a worker */
	void (*free)(struct job *job); /* on any thread */
	void *tag; /* the owner's; no worker looks at it. With NULL, the job is freed and not reported. */
	struct job *next;
};

/* A finished job, which is now the owner's to free, or the tag alone of one that was given up. */
struct job_outcome {
	void *tag;
	struct job *job;
};

struct workers;

/* Threads start on demand. Returns NULL when out of memory or descriptors. */
struct workers *workers_new(const char *name, unsigned thread_count, int64_t job_deadline_ns);

/* Frees all jobs. Waits for running ones until their deadline, and no longer. */
void workers_free(struct workers *workers);
DEFINE_SCOPED(struct workers *, workers_free)

/* Takes the job. Returns -EBUSY, having freed it, if too many are queued. */
int workers_submit(struct workers *workers, struct job *job);

/* Never waits. Call it until it returns false, when workers_fd() is readable and now and then. */
bool workers_collect(struct workers *workers, struct job_outcome *ret);
int workers_fd(const struct workers *workers);

/* Closes a descriptor on a worker, since on FUSE even that can hang. */
void workers_close_fd(struct workers *workers, int *fd);
