/* Sends a store's profiles to collectors: a thread for each, from its own position in the store. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/scope.h"

struct destination {
	const struct protocol *protocol;
	const char *url; /* borrowed from the text */
};

/* Reads KIND=URL. Returns 0 or -EINVAL. */
int destination_parse(const char *text, struct destination *ret, struct error *err);

/* Since the start, in stored profiles. */
struct ship_counts {
	uint64_t profiles_sent;
	uint64_t profiles_refused; /* by the collector for good, or damaged; they stay in the store */
	uint64_t profiles_expired; /* retention removed them first */
	uint64_t profiles_waiting; /* as of the last attempt */
	uint64_t failed_requests;
};

struct shipper;

/*
 * Call it after store_writer_open() and before the first submit: a destination that the store has
 * not met starts with the next commit. `count` may be 0. No collector needs to be reachable.
 */
int shipper_start(const char *store_dir, const struct destination *destinations, size_t count,
                  struct shipper **ret, struct error *err);

/* Says that the store has more. From any thread; never waits. */
void shipper_wake(struct shipper *shipper);

/*
 * Sends what is left, for at most about `timeout_ns`, and ends the threads. What remains is sent after
 * the next start. Flush or close the writer first.
 */
void shipper_stop(struct shipper *shipper, int64_t timeout_ns);

/* Stops at once, if it was not stopped. */
void shipper_free(struct shipper *shipper);
DEFINE_SCOPED(struct shipper *, shipper_free)

/* Of the destination at this index. From any thread, also after shipper_stop(). */
struct ship_counts shipper_counts(struct shipper *shipper, size_t index);
