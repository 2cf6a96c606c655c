/* The thread that serves one destination from one store. Only the last two functions wait for it. */
#pragma once

#include "ship/destination.h"
#include "ship/status.h"

struct delivery;

/*
 * `store_dir` is borrowed, and the destination copied. With `place_now` the position is found before
 * it returns, which waits for the store.
 */
int delivery_start(const char *store_dir, const struct destination *destination, bool place_now,
                   struct delivery **ret, struct error *err);
void delivery_wake(struct delivery *delivery);

/*
 * Has it go on with these settings, of the same identity, even if it was retired. Equal ones change
 * nothing. -ESRCH: it has ended.
 */
int delivery_change(struct delivery *delivery, const struct destination *destination, struct error *err);

/* Asks the thread to end, and send nothing more. */
void delivery_retire(struct delivery *delivery);
bool delivery_has_ended(struct delivery *delivery);

/* Asks the thread to end when nothing is left to send, or at this time on the monotonic clock. */
void delivery_set_deadline(struct delivery *delivery, int64_t deadline_ns);

struct ship_status delivery_status(struct delivery *delivery);

/* It needs a deadline first. */
void delivery_join(struct delivery *delivery);
void delivery_free(struct delivery *delivery);
DEFINE_SCOPED(struct delivery *, delivery_free)
