/* Sends a store's profiles to collectors: a thread for each, from its own position in the store. */
#pragma once

#include "profile/batch.h"
#include "ship/destinations.h"
#include "ship/status.h"

/* In the order of the destinations. Release with array_done(). */
struct ship_statuses {
	struct ship_status *items;
	size_t count, capacity;
};

struct shipper;

/*
 * Call it after store_writer_open() and before the first submit: a destination that the store has
 * not met starts with the next commit. The list is copied, and may be empty. No collector needs to
 * be reachable, and no credential file readable yet.
 */
int shipper_start(const char *store_dir, const struct destinations *destinations, struct shipper **ret,
                  struct error *err);

/*
 * Changes to this list, which is copied. It waits for neither disk nor network: each destination's
 * thread makes its change soon after. An unchanged destination goes on undisturbed, and a changed one
 * keeps its position and counts while its identity stays. Call it from one thread at a time.
 */
int shipper_reconfigure(struct shipper *shipper, const struct destinations *destinations, struct error *err);

/*
 * For the writer's `unstored`: takes a batch that the store had no room for, and sends it from a
 * small store in memory. The store itself must not be the one in memory.
 */
void shipper_take_unstored(struct shipper *shipper, struct profile_batch *batch);

/* Says that the store has more. From any thread; never waits. */
void shipper_wake(struct shipper *shipper);

/* Whether damage in the store holds up a destination. From any thread. */
bool shipper_met_damage(struct shipper *shipper);

/*
 * Sends what is left, for at most about `timeout_ns`, and ends the threads. What remains is sent after
 * the next start. Flush or close the writer first.
 */
void shipper_stop(struct shipper *shipper, int64_t timeout_ns);

/* Stops at once, if it was not stopped. */
void shipper_free(struct shipper *shipper);
DEFINE_SCOPED(struct shipper *, shipper_free)

/* From any thread, also after shipper_stop(); never waits for disk or network. Returns 0 or -ENOMEM. */
int shipper_statuses(struct shipper *shipper, struct ship_statuses *ret);

/* A line for each destination, for the end of a run. Returns whether nothing was refused, lost or left. */
bool shipper_log_summary(struct shipper *shipper);
