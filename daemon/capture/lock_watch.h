/* Loads bpf/locks.bpf.c, whose samples come through the sampler, and reads the ends of their waits. */
#pragma once

#include "capture/thread_watch.h"

#include "lock_wait.h"

struct lock_watch;

/* The samples will have these `source_types`. */
int lock_watch_new(struct capture *capture, unsigned source_types, bool continuous, struct lock_watch **ret,
                   struct error *err);
void lock_watch_free(struct lock_watch *watch);
DEFINE_SCOPED(struct lock_watch *, lock_watch_free)

/* The passes that adopt waits. Borrowed. */
struct thread_watch *lock_watch_passes(const struct lock_watch *watch);

/* Readable when the ends should not wait for a timer. */
int lock_watch_fd(const struct lock_watch *watch);

/* Returns false if there is none. */
bool lock_watch_next_end(struct lock_watch *watch, struct lock_wait_end *ret);
bool lock_watch_is_open(const struct lock_watch *watch, uint32_t kernel_tid, uint64_t id);

/* Frees the place of a wait whose end is of no interest. */
void lock_watch_forget(struct lock_watch *watch, uint32_t kernel_tid, uint64_t id);

/* How many waits were lost since the last call. Also takes over what has changed of the sampler's scope. */
uint64_t lock_watch_upkeep(struct lock_watch *watch, struct capture *capture);

/* Leaves out the process while it has this rate key. */
void lock_watch_exclude(struct lock_watch *watch, uint64_t rate_key);

/* Waits that are open stay so. Returns whether the last pass is over. */
bool lock_watch_stop(struct lock_watch *watch);
