/* `record --push`: the agent's way from store to collectors, with the store in memory. */
#pragma once

#include "pipeline/budget/memory_plan.h"
#include "profile/batch.h"
#include "ship/destinations.h"

struct record_push;

/* It changes the destinations' defaults to suit a short run. */
int record_push_new(struct destinations *destinations, bool without_kernel, const struct memory_plan *memory,
                    struct record_push **ret, struct error *err);
void record_push_free(struct record_push *push);

/* The pipeline's on_batch, for labelled profiles. */
void record_push_add(void *push, struct profile_batch *batch);

/*
 * Waits while the collectors make progress, or until `is_interrupted`, and logs their counts.
 * Returns whether they took everything.
 */
bool record_push_finish(struct record_push *push, bool (*is_interrupted)(void *context), void *context);
