/* The BPF program that counts calls, and its table. Stacks come through the sampler's ring. */
#pragma once

#include "capture/capture.h"

#include "call_count.h"

struct call_watch;

int call_watch_new(struct capture *capture, unsigned source_types, bool continuous, struct call_watch **ret,
                   struct error *err);
void call_watch_free(struct call_watch *watch);
DEFINE_SCOPED(struct call_watch *, call_watch_free)

int call_watch_program_fd(const struct call_watch *watch);

/* From now on only probes with this cookie count. CALL_COOKIE_IS_GO may be added to it. */
uint64_t call_watch_next_cookie(struct call_watch *watch);

/* Visits the entries, and deletes those of earlier epochs for which `visit` returns true. */
void call_watch_read(struct call_watch *watch,
                     bool (*visit)(void *context, const struct call_key *key, const struct call_count *entry,
                                   bool is_final),
                     void *context);

/* Call it now and then. Returns how many more calls have found the table full. */
uint64_t call_watch_upkeep(struct call_watch *watch, struct capture *capture, int64_t now_ns);
