#include "ship/shipper.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/log.h"
#include "ship/delivery.h"
#include "ship/url.h"
#include "store/writer.h"

/* A destination's threads. It outlasts its removal until they have ended. */
struct outlet {
	char *identity;
	struct delivery *stored;
	struct delivery *unstored; /* NULL until the disk is full */
	bool is_wanted;
};

struct shipper {
	char *store_dir;
	struct store_writer *spare; /* in memory; set by the writer's thread */

	pthread_mutex_t mutex; /* guards the rest, and setting `spare` */
	struct destinations destinations;
	ARRAY(struct outlet) outlets;
};

#define each_delivery(delivery, outlet) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */                     \
	for (struct delivery *delivery = (outlet)->stored; (delivery);                                       \
	     (delivery) = (delivery) == (outlet)->stored ? (outlet)->unstored : NULL)

static void outlet_done(struct outlet *outlet)
{
	delivery_free(outlet->stored);
	delivery_free(outlet->unstored);
	free(outlet->identity);
}

static struct outlet *find_outlet(struct shipper *shipper, const struct destination *destination)
{
	scoped(free) char *identity = destination_identity(destination);

	array_each(outlet, &shipper->outlets)
		if (identity && text_equal(outlet->identity, identity))
			return outlet;
	return NULL;
}

static struct outlet *add_outlet(struct shipper *shipper, const struct destination *destination)
{
	scoped(free) char *identity = destination_identity(destination);

	if (!identity || array_reserve(&shipper->outlets, shipper->outlets.count + 1) < 0)
		return NULL;
	shipper->outlets.items[shipper->outlets.count] = (struct outlet){ take(identity) };
	return &shipper->outlets.items[shipper->outlets.count++];
}

static int serve(struct delivery **delivery, const char *store_dir, const struct destination *destination,
                 bool place_now, struct error *err)
{
	struct delivery *old = *delivery;
	int r = old ? delivery_change(old, destination, err) : -ESRCH;

	if (r == -ESRCH && (r = delivery_start(store_dir, destination, place_now, delivery, err)) == 0)
		delivery_free(old);
	return r;
}

static void announce(const struct destination *destination)
{
	scoped(free) char *url = url_public(destination->url);

	log_info("pushing to %s at %s (%s)", destination->name, url ?: "?", destination->protocol->schema);
}

static int serve_destination(struct shipper *shipper, const struct destination *destination, bool place_now,
                             struct error *err)
{
	struct outlet *outlet = find_outlet(shipper, destination);

	if (!outlet) {
		if (!(outlet = add_outlet(shipper, destination)))
			return error_no_memory(err);
		announce(destination);
	}
	outlet->is_wanted = true;

	int r = serve(&outlet->stored, shipper->store_dir, destination, place_now, err);
	return r == 0 && shipper->spare ? serve(&outlet->unstored, STORE_IN_MEMORY, destination, false, err)
	                                : r;
}

static void retire_unwanted(struct shipper *shipper)
{
	size_t kept = 0;

	array_each(outlet, &shipper->outlets) {
		bool is_over = !outlet->is_wanted;

		each_delivery(delivery, outlet)
		{
			if (!outlet->is_wanted)
				delivery_retire(delivery);
			is_over = is_over && delivery_has_ended(delivery);
		}
		if (is_over)
			outlet_done(outlet);
		else
			shipper->outlets.items[kept++] = *outlet;
	}
	shipper->outlets.count = kept;
}

static int copy_destinations(struct destinations *ret, const struct destinations *from, struct error *err)
{
	array_each(destination, from) {
		struct destination copy;
		int r = destination_copy(&copy, destination, err) ?: destinations_add(ret, &copy, err);

		if (r < 0)
			return r;
	}
	return 0;
}

static int configure(struct shipper *shipper, const struct destinations *destinations, bool place_now,
                     struct error *err)
{
	scoped_value(destinations_done) struct destinations copy = { 0 };
	int r = copy_destinations(&copy, destinations, err);

	if (r < 0)
		return r;
	pthread_mutex_lock(&shipper->mutex);
	destinations_done(&shipper->destinations);
	shipper->destinations = copy;
	copy = (struct destinations){ 0 };
	array_each(outlet, &shipper->outlets)
		outlet->is_wanted = false;
	array_each(destination, &shipper->destinations)
		r = serve_destination(shipper, destination, place_now, err) ?: r;
	retire_unwanted(shipper);
	pthread_mutex_unlock(&shipper->mutex);
	return r;
}

int shipper_start(const char *store_dir, const struct destinations *destinations, struct shipper **ret,
                  struct error *err)
{
	scoped(shipper_free) struct shipper *shipper = malloc(sizeof(*shipper));

	if (!shipper)
		return error_no_memory(err);
	*shipper = (struct shipper){ .store_dir = strdup(store_dir), .mutex = PTHREAD_MUTEX_INITIALIZER };

	int r = shipper->store_dir ? configure(shipper, destinations, true, err) : error_no_memory(err);
	if (r == 0)
		*ret = take(shipper);
	return r;
}

int shipper_reconfigure(struct shipper *shipper, const struct destinations *destinations, struct error *err)
{
	return configure(shipper, destinations, false, err);
}

void shipper_wake(struct shipper *shipper)
{
	pthread_mutex_lock(&shipper->mutex);
	array_each(outlet, &shipper->outlets)
		each_delivery(delivery, outlet) delivery_wake(delivery);
	pthread_mutex_unlock(&shipper->mutex);
}

bool shipper_met_damage(struct shipper *shipper)
{
	bool any = false;

	pthread_mutex_lock(&shipper->mutex);
	array_each(outlet, &shipper->outlets)
		any |= outlet->stored && delivery_status(outlet->stored).met_damage;
	pthread_mutex_unlock(&shipper->mutex);
	return any;
}

static void on_spare_commit(void *shipper)
{
	shipper_wake(shipper);
}

/* With the mutex held; none of it touches a disk. */
static int open_spare(struct shipper *shipper, struct error *err)
{
	struct store_settings settings = {
		.dir = STORE_IN_MEMORY,
		.max_bytes = STORE_SPARE_MEMORY_BYTES,
		.committed = on_spare_commit,
		.context = shipper,
	};
	int r = store_writer_open(&settings, &shipper->spare, err);

	array_each(destination, &shipper->destinations) {
		struct outlet *outlet = find_outlet(shipper, destination);

		if (r == 0 && outlet && outlet->stored)
			r = serve(&outlet->unstored, STORE_IN_MEMORY, destination, true, err);
	}
	if (r == 0)
		log_info("profiles that cannot be stored are pushed from memory");
	return r;
}

void shipper_take_unstored(struct shipper *shipper, struct profile_batch *batch)
{
	struct error err;

	pthread_mutex_lock(&shipper->mutex);
	bool is_wanted = shipper->destinations.count && !store_is_in_memory(shipper->store_dir);
	if (is_wanted && !shipper->spare && open_spare(shipper, &err) < 0)
		log_warning_once("profiles that cannot be stored are not pushed either: %s", err.message);
	pthread_mutex_unlock(&shipper->mutex);
	if (is_wanted && shipper->spare)
		(void)store_writer_submit(shipper->spare, batch);
	else
		profile_batch_free(batch);
}

void shipper_stop(struct shipper *shipper, int64_t timeout_ns)
{
	int64_t deadline_ns = monotonic_ns() + timeout_ns;

	if (shipper->spare)
		store_writer_flush(shipper->spare);
	array_each(outlet, &shipper->outlets)
		each_delivery(delivery, outlet) delivery_set_deadline(delivery, deadline_ns);
	array_each(outlet, &shipper->outlets)
		each_delivery(delivery, outlet) delivery_join(delivery);
}

void shipper_free(struct shipper *shipper)
{
	if (!shipper)
		return;
	shipper_stop(shipper, 0);
	store_writer_close(shipper->spare);
	array_each(outlet, &shipper->outlets)
		outlet_done(outlet);
	array_done(&shipper->outlets);
	destinations_done(&shipper->destinations);
	free(shipper->store_dir);
	free(shipper);
}

static void add_status(struct ship_status *sum, const struct ship_status *more)
{
	sum->counts.profiles_sent += more->counts.profiles_sent;
	sum->counts.profiles_refused += more->counts.profiles_refused;
	sum->counts.profiles_too_old += more->counts.profiles_too_old;
	sum->counts.profiles_filtered += more->counts.profiles_filtered;
	sum->counts.profiles_expired += more->counts.profiles_expired;
	sum->counts.profiles_waiting += more->counts.profiles_waiting;
	sum->counts.requests += more->counts.requests;
	sum->counts.failed_requests += more->counts.failed_requests;
	sum->counts.bytes_sent += more->counts.bytes_sent;
	sum->lag_ns = max(sum->lag_ns, more->lag_ns);
	sum->last_success_ns = max(sum->last_success_ns, more->last_success_ns);
	sum->idle &= more->idle;
	if (more->healthy || more->idle)
		return;
	sum->healthy = false;
	memcpy(sum->problem, more->problem, sizeof(sum->problem));
}

int shipper_statuses(struct shipper *shipper, struct ship_statuses *ret)
{
	int r = 0;

	*ret = (struct ship_statuses){ 0 };
	pthread_mutex_lock(&shipper->mutex);
	array_each(destination, &shipper->destinations) {
		const struct outlet *outlet = find_outlet(shipper, destination);

		if (!outlet || !outlet->stored)
			continue;

		struct ship_status status = delivery_status(outlet->stored);
		if (outlet->unstored) {
			struct ship_status more = delivery_status(outlet->unstored);

			add_status(&status, &more);
		}
		r = r ?: array_push(ret, status);
	}
	pthread_mutex_unlock(&shipper->mutex);
	if (r < 0)
		array_done(ret);
	return r;
}

static void append_count(struct buffer *line, uint64_t count, const char *what)
{
	if (count)
		buffer_printf(line, ", %" PRIu64 " %s", count, what);
}

bool shipper_log_summary(struct shipper *shipper)
{
	scoped(array) struct ship_statuses statuses = { 0 };
	bool is_complete = shipper_statuses(shipper, &statuses) == 0;

	array_each(status, &statuses) {
		scoped_value(buffer_done) struct buffer rest = { 0 };
		const struct ship_counts *counts = &status->counts;

		append_count(&rest, counts->profiles_refused, "refused");
		append_count(&rest, counts->profiles_too_old, "too old");
		append_count(&rest, counts->profiles_expired, "expired");
		append_count(&rest, counts->profiles_waiting,
		             store_is_in_memory(shipper->store_dir) ? "not sent" : "left for the next start");
		is_complete &= !rest.size;
		append_count(&rest, counts->profiles_filtered, "of other types");
		log_info("%s: %" PRIu64 " profiles sent%s", status->name, counts->profiles_sent,
		         buffer_text(&rest));
	}
	return is_complete;
}
