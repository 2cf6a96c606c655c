#include "ship/delivery.h"

#include "base/arith.h"
#include "base/clock.h"
#include "base/thread.h"
#include "ship/dispatch.h"

/* How long a request may go on after its settings have changed; giving it up could send it twice. */
#define GRACE_NS (2 * SECOND_NS)
#define HANGING_NS (10 * SECOND_NS)

struct delivery {
	pthread_t thread;
	bool running;

	/* The thread's own. */
	struct destination destination;
	struct dispatch dispatch;
	int64_t step_started_ns;

	pthread_mutex_t mutex; /* guards the rest */
	pthread_cond_t changed;
	struct destination wanted;
	bool is_changed, is_retired, has_ended;
	int64_t changed_ns, deadline_ns;
	uint64_t wakes, wakes_seen;
	struct ship_status status;
	int64_t oldest_end_ns;
};

/* With the mutex held. `wakes` is the count from before the thread last looked at the store. */
static void publish(struct delivery *delivery, uint64_t wakes)
{
	delivery->status = delivery->dispatch.ledger.status;
	delivery->oldest_end_ns = delivery->dispatch.oldest_end_ns;
	delivery->wakes_seen = wakes;
}

/* Keeps the status true while a request hangs. */
static bool should_abort(void *context)
{
	struct delivery *delivery = context;
	int64_t now_ns = monotonic_ns();

	pthread_mutex_lock(&delivery->mutex);
	uint64_t wakes = delivery->wakes;
	bool is_woken = wakes != delivery->wakes_seen;
	pthread_mutex_unlock(&delivery->mutex);

	if (is_woken)
		dispatch_look(&delivery->dispatch, &(struct error){ 0 });
	if (now_ns - delivery->step_started_ns > HANGING_NS && delivery->dispatch.ledger.status.healthy)
		ledger_failing(&delivery->dispatch.ledger, -ETIMEDOUT, "there has been no answer for 10 s");

	pthread_mutex_lock(&delivery->mutex);
	publish(delivery, wakes);
	bool is_outdated = delivery->is_changed || delivery->is_retired;
	bool abort =
		now_ns > delivery->deadline_ns || (is_outdated && now_ns > delivery->changed_ns + GRACE_NS);
	pthread_mutex_unlock(&delivery->mutex);
	return abort;
}

/* With the mutex held. Out of memory, the old settings stay and the change is tried again later. */
static void adopt_change(struct delivery *delivery)
{
	struct ship_status *status = &delivery->dispatch.ledger.status;
	struct destination copy;

	if (destination_copy(&copy, &delivery->wanted, NULL) < 0)
		return;
	delivery->is_changed = false;
	pthread_mutex_unlock(&delivery->mutex);
	dispatch_forget_destination(&delivery->dispatch);
	destination_done(&delivery->destination);
	delivery->destination = copy;
	snprintf(status->name, sizeof(status->name), "%s", copy.name);
	pthread_mutex_lock(&delivery->mutex);
}

/* With the mutex held. */
static void sleep_until(struct delivery *delivery, int64_t due_ns, int64_t deadline_ns)
{
	int64_t until_ns = min(due_ns, monotonic_ns() + HOUR_NS);
	struct timespec until = { until_ns / SECOND_NS, until_ns % SECOND_NS };

	while (delivery->wakes == delivery->wakes_seen && !delivery->is_changed && !delivery->is_retired &&
	       delivery->deadline_ns == deadline_ns && monotonic_ns() < until_ns)
		pthread_cond_clockwait(&delivery->changed, &delivery->mutex, CLOCK_MONOTONIC, &until);
}

/* With the mutex held, which it lets go of meanwhile. Returns whether there is more to do. */
static bool take_step(struct delivery *delivery)
{
	struct dispatch *dispatch = &delivery->dispatch;
	int64_t deadline_ns = delivery->deadline_ns;
	uint64_t wakes = delivery->wakes;

	delivery->step_started_ns = monotonic_ns();
	if (delivery->is_retired || delivery->step_started_ns > deadline_ns)
		return false;
	pthread_mutex_unlock(&delivery->mutex);
	if (deadline_ns != NEVER && !dispatch->stopping)
		dispatch_begin_stop(dispatch);

	int64_t due_ns = dispatch_step(dispatch);
	pthread_mutex_lock(&delivery->mutex);
	publish(delivery, max(wakes, delivery->wakes_seen));
	if (due_ns > deadline_ns)
		return false;
	sleep_until(delivery, due_ns, deadline_ns);
	return true;
}

static void *run_delivery(void *argument)
{
	struct delivery *delivery = argument;

	pthread_mutex_lock(&delivery->mutex);
	do {
		do {
			if (delivery->is_changed)
				adopt_change(delivery);
		} while (take_step(delivery));

		/* A successor must find the position saved. Until then, a change can bring this one back. */
		pthread_mutex_unlock(&delivery->mutex);
		dispatch_look(&delivery->dispatch, &(struct error){ 0 });
		dispatch_save(&delivery->dispatch);
		pthread_mutex_lock(&delivery->mutex);
	} while (!delivery->is_retired && delivery->deadline_ns == NEVER);
	publish(delivery, delivery->wakes);
	delivery->has_ended = true;
	delivery->dispatch.is_unsaved = false;
	pthread_mutex_unlock(&delivery->mutex);
	dispatch_done(&delivery->dispatch);
	return NULL;
}

int delivery_start(const char *store_dir, const struct destination *destination, bool place_now,
                   struct delivery **ret, struct error *err)
{
	scoped(delivery_free) struct delivery *delivery = malloc(sizeof(*delivery));

	if (!delivery)
		return error_no_memory(err);
	*delivery = (struct delivery){
		.dispatch = { store_dir, &delivery->destination, { should_abort, delivery } },
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.deadline_ns = NEVER,
		.wakes = 1,
	};

	struct ship_status *status = &delivery->dispatch.ledger.status;
	*status = (struct ship_status){ .kind = destination->protocol->name, .healthy = true };
	snprintf(status->name, sizeof(status->name), "%s", destination->name);

	int r = destination_copy(&delivery->destination, destination, err)
	                ?: destination_copy(&delivery->wanted, destination, err);
	if (r == 0 && place_now)
		r = dispatch_open(&delivery->dispatch, err);
	/* The thread will meet the damage too, and have the store set aside. */
	if (r < 0 && r != -EBADMSG)
		return r;
	publish(delivery, 0);
	if ((r = thread_start("ship", run_delivery, delivery, &delivery->thread)) < 0)
		return error_code(err, r, "starting the thread for %s", destination->name);
	delivery->running = true;
	*ret = take(delivery);
	return 0;
}

static void signal_and_unlock(struct delivery *delivery)
{
	pthread_cond_signal(&delivery->changed);
	pthread_mutex_unlock(&delivery->mutex);
}

void delivery_wake(struct delivery *delivery)
{
	pthread_mutex_lock(&delivery->mutex);
	delivery->wakes++;
	signal_and_unlock(delivery);
}

int delivery_change(struct delivery *delivery, const struct destination *destination, struct error *err)
{
	scoped_value(destination_done) struct destination spare = { 0 };
	int r = destination_copy(&spare, destination, err);

	if (r < 0)
		return r;
	pthread_mutex_lock(&delivery->mutex);
	if (!destination_equal(&delivery->wanted, destination)) {
		struct destination old = delivery->wanted;

		delivery->wanted = spare;
		spare = old;
		delivery->is_changed = true;
		delivery->changed_ns = monotonic_ns();
	}
	delivery->is_retired = false;
	r = delivery->has_ended ? -ESRCH : 0;
	signal_and_unlock(delivery);
	return r;
}

void delivery_retire(struct delivery *delivery)
{
	pthread_mutex_lock(&delivery->mutex);
	if (!delivery->is_retired)
		delivery->changed_ns = monotonic_ns();
	delivery->is_retired = true;
	signal_and_unlock(delivery);
}

bool delivery_has_ended(struct delivery *delivery)
{
	if (delivery->running && pthread_tryjoin_np(delivery->thread, NULL) == 0)
		delivery->running = false;
	return !delivery->running;
}

void delivery_set_deadline(struct delivery *delivery, int64_t deadline_ns)
{
	pthread_mutex_lock(&delivery->mutex);
	delivery->deadline_ns = deadline_ns;
	signal_and_unlock(delivery);
}

struct ship_status delivery_status(struct delivery *delivery)
{
	pthread_mutex_lock(&delivery->mutex);
	struct ship_status status = delivery->status;

	snprintf(status.name, sizeof(status.name), "%s", delivery->wanted.name);
	status.lag_ns = status.counts.profiles_waiting ? monotonic_ns() - delivery->oldest_end_ns : 0;
	status.idle = !status.counts.profiles_waiting && delivery->wakes == delivery->wakes_seen;
	pthread_mutex_unlock(&delivery->mutex);
	return status;
}

void delivery_join(struct delivery *delivery)
{
	if (delivery->running)
		pthread_join(delivery->thread, NULL);
	delivery->running = false;
}

void delivery_free(struct delivery *delivery)
{
	if (!delivery)
		return;
	delivery_set_deadline(delivery, 0);
	delivery_join(delivery);
	dispatch_done(&delivery->dispatch);
	destination_done(&delivery->destination);
	destination_done(&delivery->wanted);
	free(delivery);
}
