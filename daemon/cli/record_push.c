#include "cli/record_push.h"

#include <inttypes.h>

#include "base/log.h"
#include "profile/merge.h"
#include "ship/shipper.h"
#include "store/writer.h"

#define MEMORY_BYTES (128 * MIB)
#define PATIENCE_NS (10 * SECOND_NS)
#define LOOK_EVERY_US 5000

struct record_push {
	struct store_writer *store;
	struct shipper *shipper;
	bool without_kernel;
};

DEFINE_SCOPED(struct record_push *, record_push_free)

static void on_commit(void *push)
{
	shipper_wake(((struct record_push *)push)->shipper);
}

int record_push_new(struct destinations *destinations, bool without_kernel, const struct memory_plan *memory,
                    struct record_push **ret, struct error *err)
{
	scoped(record_push_free) struct record_push *push = calloc(1, sizeof(*push));
	struct store_settings settings = { STORE_IN_MEMORY, min(MEMORY_BYTES, memory->kept_bytes / 2),
		                           .committed = on_commit, .context = push,
		                           .segment_memory_bytes = memory->segment_bytes };

	if (!push)
		return error_no_memory(err);
	push->without_kernel = without_kernel;
	array_each(destination, destinations) {
		destination->spread_ns = destination->spread_ns ?: DESTINATION_OFF;
		destination->drain_bytes_per_second = destination->drain_bytes_per_second ?: GIB;
	}

	int r = store_writer_open(&settings, &push->store, err)
	                ?: shipper_start(STORE_IN_MEMORY, destinations, &push->shipper, err);
	if (r == 0)
		*ret = take(push);
	return r;
}

void record_push_free(struct record_push *push)
{
	if (!push)
		return;
	store_writer_close(push->store);
	shipper_free(push->shipper);
	free(push);
}

/* The store counts an entry without a profile as dropped. */
static void leave_out_kernel(struct profile_batch *batch)
{
	array_each(entry, &batch->profiles) {
		scoped(profile_free) struct profile *with_kernel = take(entry->profile);

		(void)profile_without_kernel(with_kernel, &entry->profile, NULL);
	}
}

void record_push_add(void *context, struct profile_batch *batch)
{
	struct record_push *push = context;

	if (push->without_kernel)
		leave_out_kernel(batch);
	(void)store_writer_submit(push->store, batch);
}

/* Returns whether all are idle. `ret_progress` grows with each request that a collector takes. */
static bool look(struct shipper *shipper, uint64_t *ret_progress)
{
	scoped(array) struct ship_statuses statuses = { 0 };
	bool idle = shipper_statuses(shipper, &statuses) == 0;

	*ret_progress = 0;
	array_each(status, &statuses) {
		idle &= status->idle;
		*ret_progress += status->counts.bytes_sent + status->counts.profiles_refused;
	}
	return idle;
}

bool record_push_finish(struct record_push *push, bool (*is_interrupted)(void *context), void *context)
{
	uint64_t progress, seen = 0;

	store_writer_flush(push->store);
	for (int64_t give_up_ns = monotonic_ns() + PATIENCE_NS;
	     !look(push->shipper, &progress) && monotonic_ns() < give_up_ns && !is_interrupted(context);
	     usleep(LOOK_EVERY_US)) {
		if (progress != seen)
			give_up_ns = monotonic_ns() + PATIENCE_NS;
		seen = progress;
	}
	shipper_stop(push->shipper, 0);

	uint64_t dropped = store_writer_counts(push->store).profiles_dropped;
	if (dropped)
		log_warning("%" PRIu64 " profiles found no room in memory, and were not pushed", dropped);
	return shipper_log_summary(push->shipper) && !dropped;
}
