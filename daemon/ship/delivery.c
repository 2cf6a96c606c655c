#include "ship/delivery.h"

#include <inttypes.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/thread.h"
#include "ship/protocol.h"
#include "ship/retry.h"
#include "store/feed.h"

#define NO_DEADLINE INT64_MAX
#define STORE_RETRY_NS (10 * SECOND_NS)
#define LOG_AGAIN_NS (10 * MINUTE_NS)

enum {
	MAX_SHARDS = 1024
};

struct delivery {
	const struct protocol *protocol;
	char *name;
	pthread_t thread;
	bool running;
	_Atomic int64_t deadline_ns;

	/* The thread's own. */
	struct feed *feed;
	struct http_client *http;
	struct feed_position position, saved_position;
	int64_t requests_met; /* in this pass over the interval */
	bool failing, had_last_chance;
	int64_t next_refusal_log_ns;

	pthread_mutex_t mutex; /* guards the rest */
	pthread_cond_t changed;
	bool woken;
	struct ship_counts counts;
};

static void count(struct delivery *delivery, uint64_t *counter, uint64_t amount)
{
	pthread_mutex_lock(&delivery->mutex);
	*counter += amount;
	pthread_mutex_unlock(&delivery->mutex);
}

static bool is_stopping(const struct delivery *delivery)
{
	return delivery->deadline_ns != NO_DEADLINE;
}

/* Sleeps until the time comes or a stop is asked for, or else until a commit if `for_commit`. */
static void sleep_until(struct delivery *delivery, int64_t until_ns, bool for_commit)
{
	struct timespec until = { until_ns / SECOND_NS, until_ns % SECOND_NS };

	pthread_mutex_lock(&delivery->mutex);
	while (!is_stopping(delivery) && !(for_commit && delivery->woken))
		if (pthread_cond_clockwait(&delivery->changed, &delivery->mutex, CLOCK_MONOTONIC, &until))
			break;
	delivery->woken = false;
	pthread_mutex_unlock(&delivery->mutex);
}

/* A position that cannot be saved, as on a full disk, still holds for this run. */
static void save_position(struct delivery *delivery)
{
	struct feed_position position = delivery->position;
	struct error err;
	int64_t last = 0;

	if (feed_last_sequence(delivery->feed, &last, NULL) == 0) {
		pthread_mutex_lock(&delivery->mutex);
		delivery->counts.profiles_waiting = max(last - position.sequence, INT64_C(0));
		pthread_mutex_unlock(&delivery->mutex);
	}
	if (position.sequence == delivery->saved_position.sequence &&
	    position.requests == delivery->saved_position.requests)
		return;
	if (feed_save_position(delivery->feed, position, &err) < 0)
		log_warning_once("%s may get profiles twice after a restart: %s", delivery->name,
		                 err.message);
	else
		delivery->saved_position = position;
}

static void log_answer(struct delivery *delivery, enum verdict verdict, const struct http_answer *answer)
{
	char status[32] = "";

	if (answer->status)
		snprintf(status, sizeof(status), "HTTP %ld%s", answer->status, *answer->text ? " " : "");
	if (verdict == VERDICT_RETRY && !delivery->failing)
		log_warning("cannot push to %s: %s%s; profiles wait in the store", delivery->name, status,
		            answer->text);
	if (verdict == VERDICT_ACCEPTED && delivery->failing)
		log_info("pushing to %s works again", delivery->name);
	if (verdict == VERDICT_REFUSED && monotonic_ns() >= delivery->next_refusal_log_ns) {
		log_warning("%s refused a profile: %s%s; it is skipped, and stays in the store",
		            delivery->name, status, answer->text);
		delivery->next_refusal_log_ns = monotonic_ns() + LOG_AGAIN_NS;
	}
	if (verdict != VERDICT_REFUSED)
		delivery->failing = verdict == VERDICT_RETRY;
}

/*
 * Returns false if it is time to give up. A stop cuts our own backoff short for one last attempt,
 * but not a wait that the collector asked for.
 */
static bool wait_to_retry(struct delivery *delivery, const struct retry *retry,
                          const struct http_answer *answer)
{
	int64_t now_ns = monotonic_ns();

	sleep_until(delivery, now_ns + retry_delay_ns(retry, answer, hash_number(now_ns)), false);
	if (!is_stopping(delivery))
		return true;
	if (delivery->had_last_chance || monotonic_ns() < now_ns + answer->retry_after_ns)
		return false;
	return delivery->had_last_chance = true;
}

/* Returns whether the collector took it, or -ECANCELED. */
static int post(struct delivery *delivery, const struct buffer *body)
{
	struct retry retry = { 0 };
	struct http_answer answer;

	do {
		if (monotonic_ns() > delivery->deadline_ns)
			break;
		http_post(delivery->http, body, &answer);

		enum verdict verdict = retry_judge(&retry, &answer);
		log_answer(delivery, verdict, &answer);
		count(delivery, &delivery->counts.failed_requests, verdict != VERDICT_ACCEPTED);
		if (verdict != VERDICT_RETRY)
			return verdict == VERDICT_ACCEPTED;
		save_position(delivery);
	} while (wait_to_retry(delivery, &retry, &answer));
	return -ECANCELED;
}

/* -ENOMSG: the shard has no samples. */
static int encode_shard(struct delivery *delivery, const struct feed_group *group, uint32_t shard,
                        uint32_t shard_count, struct buffer *out, struct error *err)
{
	scoped(profile_free) struct profile *profile = NULL;
	int r = feed_load(delivery->feed, group, shard, shard_count, &profile, err);

	if (r < 0 || !profile_sample_count(profile))
		return r < 0 ? r : -ENOMSG;
	return delivery->protocol->encode(&(struct shipment){ group->type, &group->labels, profile, shard },
	                                  out, err);
}

/*
 * Halves a shard until the protocol takes it. The same interval always makes the same requests, so
 * those that the position says are done can be passed over. Returns whether all were accepted.
 */
static int send_shard(struct delivery *delivery, const struct feed_group *group, uint32_t shard,
                      uint32_t shard_count, struct error *err)
{
	scoped_value(buffer_done) struct buffer body = { 0 };
	int r = encode_shard(delivery, group, shard, shard_count, &body, err);

	if (r == -EFBIG && shard_count < MAX_SHARDS) {
		int first = send_shard(delivery, group, shard, 2 * shard_count, err);

		r = first < 0 ? first
		              : send_shard(delivery, group, shard + shard_count, 2 * shard_count, err);
		return r < 0 ? r : first && r;
	}
	if (r == -EFBIG || r == -EBADMSG) {
		log_warning_once("a profile for %s is skipped: %s", delivery->name, err->message);
		return false;
	}
	if (r < 0)
		return r == -ENOMSG ? true : r;
	if (++delivery->requests_met <= delivery->position.requests)
		return true;
	if ((r = post(delivery, &body)) >= 0)
		delivery->position.requests++;
	return r;
}

static void count_expired(struct delivery *delivery, uint64_t profiles)
{
	count(delivery, &delivery->counts.profiles_expired, profiles);
	log_warning_once("profiles left the store before %s took them; raise the store's limits to ride out "
	                 "longer outages",
	                 delivery->name);
}

static int send_interval(struct delivery *delivery, const struct feed_interval *interval, struct error *err)
{
	struct ship_counts *counts = &delivery->counts;
	int64_t missing = interval->first_sequence - 1 - delivery->position.sequence;

	if (missing > 0) {
		count_expired(delivery, missing);
		delivery->position = (struct feed_position){ .sequence = interval->first_sequence - 1 };
	}
	delivery->requests_met = 0;
	array_each(group, &interval->groups) {
		int64_t done_before = delivery->position.requests;
		int r = send_shard(delivery, group, 0, 1, err);

		if (r == -ENODATA)
			count_expired(delivery, group->sequences.count);
		else if (r < 0)
			return r;
		else if (!r || delivery->position.requests > done_before)
			count(delivery, r ? &counts->profiles_sent : &counts->profiles_refused,
			      group->sequences.count);
	}
	delivery->position = (struct feed_position){ .sequence = interval->last_sequence };
	return 0;
}

static int send_backlog(struct delivery *delivery, struct error *err)
{
	for (;;) {
		scoped_value(feed_interval_done) struct feed_interval interval = { 0 };
		int r = feed_next_interval(delivery->feed, delivery->position.sequence, &interval, err);

		if (r <= 0)
			return r;
		r = send_interval(delivery, &interval, err);
		save_position(delivery);
		if (r < 0)
			return r;
	}
}

static void *run_delivery(void *argument)
{
	struct delivery *delivery = argument;

	for (bool last_pass = false; !last_pass;) {
		struct error err;

		last_pass = is_stopping(delivery);

		int r = send_backlog(delivery, &err);
		if (r == -ECANCELED)
			break;
		if (r < 0)
			log_warning_once("cannot read profiles for %s: %s", delivery->name, err.message);
		sleep_until(delivery, monotonic_ns() + (r < 0 ? STORE_RETRY_NS : HOUR_NS), true);
	}

	uint64_t waiting = delivery_counts(delivery).profiles_waiting;
	if (waiting)
		log_info("%" PRIu64 " profiles for %s stay in the store until the next start", waiting,
		         delivery->name);
	return NULL;
}

int delivery_start(const char *store_dir, const struct destination *destination, struct delivery **ret,
                   struct error *err)
{
	const struct protocol *protocol = destination->protocol;
	scoped(free) char *url = http_public_url(destination->url);
	scoped(delivery_free) struct delivery *delivery = malloc(sizeof(*delivery));

	if (!delivery)
		return error_no_memory(err);
	*delivery = (struct delivery){
		.protocol = protocol,
		.deadline_ns = NO_DEADLINE,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};

	char *name;
	if (!url || asprintf(&name, "%s=%s", protocol->name, url) < 0)
		return error_no_memory(err);
	delivery->name = name;

	int r = feed_open(store_dir, name, &delivery->feed, &delivery->position, err);
	if (r < 0 || (r = http_client_new(destination->url, protocol->path, protocol->content_type,
	                                  &delivery->deadline_ns, &delivery->http, err)) < 0)
		return r;
	delivery->saved_position = delivery->position;
	if ((r = thread_start("ship", run_delivery, delivery, &delivery->thread)) < 0)
		return error_code(err, r, "starting the thread for %s", name);
	delivery->running = true;
	*ret = take(delivery);
	return 0;
}

void delivery_wake(struct delivery *delivery)
{
	pthread_mutex_lock(&delivery->mutex);
	delivery->woken = true;
	pthread_cond_signal(&delivery->changed);
	pthread_mutex_unlock(&delivery->mutex);
}

void delivery_set_deadline(struct delivery *delivery, int64_t deadline_ns)
{
	delivery->deadline_ns = deadline_ns;
	delivery_wake(delivery);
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
	http_client_free(delivery->http);
	feed_close(delivery->feed);
	free(delivery->name);
	free(delivery);
}

struct ship_counts delivery_counts(struct delivery *delivery)
{
	pthread_mutex_lock(&delivery->mutex);
	struct ship_counts counts = delivery->counts;
	pthread_mutex_unlock(&delivery->mutex);
	return counts;
}
