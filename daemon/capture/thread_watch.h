/*
 * A thread that passes over all threads in scope, and copies the stacks of those that are off the CPU and
 * have changed. It adds nothing to a context switch. The passes are paced to a share of one CPU.
 */
#pragma once

#include "base/arith.h"
#include "base/buffer.h"
#include "capture/capture.h"

#include "sighting.h"

/* A part of a pass. Times are on our monotonic clock, but for those inside a record. */
struct sightings {
	struct buffer bytes; /* each struct sighting, then its record if it has one, padded to 8 bytes */
	int64_t pass_ns;     /* when the pass began */
	bool is_roll_call, ends_pass;
	uint32_t threads_present; /* if it ends the pass */
};

#define sightings_each(one, part)                                                                            \
	for (struct sighting * (one) = (void *)(part)->bytes.bytes;                                          \
	     (one) && (uint8_t *)(one) < (part)->bytes.bytes + (part)->bytes.size;                           \
	     (one) = (void *)((uint8_t *)((one) + 1) + align_up((one)->record_bytes, 8)))

static inline struct sample_record *sighting_record(struct sighting *sighting)
{
	return (struct sample_record *)(sighting + 1);
}

void sightings_free(struct sightings *sightings);
DEFINE_SCOPED(struct sightings *, sightings_free)

struct thread_watch_pace {
	int64_t least_period_ns, most_period_ns;
	unsigned cpu_part; /* between those, the passes take one part in this many of a CPU */
	bool is_punctual;  /* on a busy machine too, by a high priority if we may have one */
};

struct bpf_object;
struct thread_watch;

/* Given the loaded bpf/locks.bpf.c, it adopts waits for that and reports nothing else; see lock_wait.h. */
int thread_watch_new(struct capture *capture, struct thread_watch_pace pace, const struct bpf_object *locks,
                     struct thread_watch **ret, struct error *err);

/* A thread that hangs in another process's memory is left behind. */
void thread_watch_free(struct thread_watch *watch);

/* Readable while thread_watch_next() has something. The passes wait when they are not taken. */
int thread_watch_fd(const struct thread_watch *watch);
struct sightings *thread_watch_next(struct thread_watch *watch);

/* No pass begins after this. Returns whether the last one is over. */
bool thread_watch_stop(struct thread_watch *watch);

/*
 * Takes over what has changed of the sampler's scope and rate keys, and replaces a thread that hangs in
 * another process's memory. Call it every second or two.
 */
void thread_watch_upkeep(struct thread_watch *watch, struct capture *capture);

/* The next pass lists the unchanged threads too; or reports every thread as if it had changed. */
void thread_watch_call_roll(struct thread_watch *watch);
void thread_watch_start_over(struct thread_watch *watch);

/* Leaves out the process while it has this rate key. */
void thread_watch_exclude(struct thread_watch *watch, uint64_t rate_key);
