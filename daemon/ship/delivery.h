/* The loop that takes one destination through the store, on a thread of its own. */
#pragma once

#include "ship/shipper.h"

struct delivery;

int delivery_start(const char *store_dir, const struct destination *destination, struct delivery **ret,
                   struct error *err);
void delivery_wake(struct delivery *delivery);

/* Asks the thread to end when nothing is left to send, or at this time on the monotonic clock. */
void delivery_set_deadline(struct delivery *delivery, int64_t deadline_ns);

/* Waits for the thread to end. It needs a deadline first. */
void delivery_join(struct delivery *delivery);
void delivery_free(struct delivery *delivery);
DEFINE_SCOPED(struct delivery *, delivery_free)

struct ship_counts delivery_counts(struct delivery *delivery);
