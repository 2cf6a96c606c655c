/* Loads bpf/heap.bpf.c, whose samples come through the sampler. Attaching it is left to the caller. */
#pragma once

#include "capture/capture.h"

#include "heap_probe.h"

struct heap_watch;

/* The samples will have these `source_types`. */
int heap_watch_new(struct capture *capture, unsigned source_types, bool continuous, struct heap_watch **ret,
                   struct error *err);
void heap_watch_free(struct heap_watch *watch);
DEFINE_SCOPED(struct heap_watch *, heap_watch_free)

/* The programs, borrowed: for where the allocator's functions begin, and for where they return. */
int heap_watch_entry_fd(const struct heap_watch *watch);
int heap_watch_return_fd(const struct heap_watch *watch);

/* The mean number of bytes between samples; 0 for the default. */
void heap_watch_set_mean(struct heap_watch *watch, uint64_t mean_bytes);

/* Probes act in a process only between these two. */
int heap_watch_add(struct heap_watch *watch, uint32_t pid);
void heap_watch_remove(struct heap_watch *watch, uint32_t pid);

/* Of the allocator's functions, since the process was added. */
uint64_t heap_watch_calls(const struct heap_watch *watch, uint32_t pid);

/* Visits the sampled allocations that are not yet freed, and forgets those for which `keep` says false. */
void heap_watch_each_live(struct heap_watch *watch, bool (*keep)(void *context, const struct heap_live *live),
                          void *context);

/* How many samples were lost since the last call. Also takes over what has changed of the sampler's scope. */
uint64_t heap_watch_upkeep(struct heap_watch *watch, struct capture *capture);

/* While it is stopped nothing is sampled, and what is live stays so. */
void heap_watch_set_stopped(struct heap_watch *watch, bool is_stopped);
