#include "ship/dispatch.h"

#include <limits.h>
#include <string.h>
#include <zlib.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"

#define DEFAULT_DRAIN_BYTES_PER_SECOND (128 * KIB)
#define LONGEST_DEFAULT_SPREAD_NS (30 * SECOND_NS)
#define STORE_RETRY_NS (10 * SECOND_NS)

/* Saving after every request would write more than the store itself does. */
#define SAVE_EVERY_NS (100 * MILLISECOND_NS)

/* A collector that finds even this too large is not helped by splitting. */
#define LEAST_SPLIT_BYTES KIB

/* No further request joins those that go side by side once their bodies are this large. */
#define CONVOY_BYTES (256 * KIB)

int dispatch_open(struct dispatch *dispatch, struct error *err)
{
	scoped(free) char *identity = destination_identity(dispatch->destination);

	if (!identity)
		return error_no_memory(err);
	return feed_open(dispatch->store_dir, identity, &dispatch->feed, &dispatch->agenda.unsent, err)
	               ?: dispatch_look(dispatch, err);
}

void dispatch_save(struct dispatch *dispatch)
{
	struct error err;

	if (!dispatch->is_unsaved)
		return;
	dispatch->is_unsaved = feed_save(dispatch->feed, &dispatch->agenda.unsent, &err) < 0;
	dispatch->saved_ns = monotonic_ns();
	if (dispatch->is_unsaved)
		log_warning_once("%s may get profiles twice after a restart: %s", dispatch->destination->name,
		                 err.message);
}

void dispatch_done(struct dispatch *dispatch)
{
	dispatch_save(dispatch);
	dispatch->is_unsaved = false;
	link_close(&dispatch->link);
	feed_interval_done(&dispatch->interval);
	agenda_done(&dispatch->agenda);
	feed_close(take(dispatch->feed));
}

void dispatch_forget_destination(struct dispatch *dispatch)
{
	link_close(&dispatch->link);
	dispatch->agenda.pace = (struct pace){ 0 };
	dispatch->agenda.young_first = dispatch->too_old_past = 0;
	dispatch->max_body_bytes = 0;
	dispatch->release_ns = 0;
}

/* A host keeps its place in the fleet's interval from run to run. */
static int64_t spread_delay_ns(const struct destination *destination, int64_t interval_ns)
{
	int64_t spread_ns = destination->spread_ns ?: min(interval_ns / 10 * 8, LONGEST_DEFAULT_SPREAD_NS);
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host) - 1);

	uint32_t place = crc32(0, (const Bytef *)host, strlen(host)) * UINT32_C(2654435761);
	return spread_ns <= 0 ? 0 : (int64_t)((double)spread_ns * place / UINT32_MAX);
}

static int notice_commits(struct dispatch *dispatch, struct error *err)
{
	struct feed_entry entry = { 0 };
	int64_t last = 0;
	int r = feed_last_sequence(dispatch->feed, &last, err);

	if (r < 0 || feed_point(last + 1) <= dispatch->end ||
	    (r = feed_peek(dispatch->feed, last, &entry, err)) < 0)
		return r;
	if (dispatch->newest.past == dispatch->agenda.fresh.past)
		dispatch->release_ns =
			monotonic_ns() + spread_delay_ns(dispatch->destination, entry.duration_ns);
	dispatch->end = feed_point(last + 1);
	dispatch->newest = (struct span){ r ? min(feed_point(entry.interval), dispatch->end) : dispatch->end,
		                          dispatch->end };
	if (!spans_count_in(&dispatch->agenda.unsent, (struct span){ 0, dispatch->end })) {
		dispatch->agenda.fresh = dispatch->newest;
		dispatch->release_ns = 0;
	}
	return 0;
}

/* A profile counts when the last of its points is dealt with, and as sent only if all of them were. */
static int settle(struct dispatch *dispatch, struct span points, enum fate fate, struct error *err)
{
	struct agenda *agenda = &dispatch->agenda;
	int64_t outside_groups = spans_count_in(&agenda->unsent, points);

	/* They can expire while their request is under way. */
	if (!outside_groups)
		return 0;
	if (agenda_settle(agenda, points) < 0)
		return error_no_memory(err);
	dispatch->is_unsaved = true;
	array_each(group, &dispatch->interval.groups) {
		struct span part = span_overlap(group->points, points);

		if (span_is_empty(part))
			continue;
		outside_groups -= part.past - part.first;
		if (fate != FATE_SENT) {
			dispatch->spoiled = group->points;
			dispatch->spoiled_fate = fate;
		}
		if (!spans_count_in(&agenda->unsent, group->points))
			ledger_count(&dispatch->ledger,
			             dispatch->spoiled.first == group->points.first ? dispatch->spoiled_fate
			                                                            : fate,
			             group->sequences.count);
	}
	ledger_count(&dispatch->ledger, fate, (max(outside_groups, 0) + FEED_SHARDS - 1) / FEED_SHARDS);
	return 0;
}

/* Finds the profile at the start of the points. Returns false if it has expired, which settles those. */
static int find_entry(struct dispatch *dispatch, struct span points, struct feed_entry *ret,
                      struct error *err)
{
	int64_t sequence = points.first / FEED_SHARDS;
	int r = feed_peek(dispatch->feed, sequence, ret, err);

	if (r < 0 || (r > 0 && ret->sequence == sequence))
		return r;
	if (r > 0)
		points.past = min(points.past, feed_point(ret->sequence));
	return settle(dispatch, points, FATE_EXPIRED, err);
}

/* The age is taken from the wall clock once, so that a later step of it does not show as lag. */
static int measure_backlog(struct dispatch *dispatch, struct error *err)
{
	const struct spans *unsent = &dispatch->agenda.unsent;
	struct span stored = { 0, dispatch->end }, oldest;
	struct feed_entry entry = { 0 };
	int r = 0;

	while (r == 0 && !span_is_empty(oldest = spans_first_in(unsent, stored)))
		r = find_entry(dispatch, oldest, &entry, err);
	if (r == 0) {
		dispatch->oldest_end_ns = dispatch->oldest_sequence = 0;
	} else if (r > 0 && entry.interval != dispatch->oldest_sequence) {
		int64_t age_ns = max(wall_clock_ns() - entry.time_ns, entry.duration_ns) - entry.duration_ns;

		dispatch->oldest_sequence = entry.interval;
		dispatch->oldest_end_ns = monotonic_ns() - age_ns;
	}
	dispatch->ledger.status.counts.profiles_waiting =
		(spans_count_in(unsent, stored) + FEED_SHARDS - 1) / FEED_SHARDS;
	return min(r, 0);
}

int dispatch_look(struct dispatch *dispatch, struct error *err)
{
	return dispatch->feed ? notice_commits(dispatch, err) ?: measure_backlog(dispatch, err) : 0;
}

void dispatch_begin_stop(struct dispatch *dispatch)
{
	dispatch->stopping = true;
	pace_forgive(&dispatch->agenda.pace);
}

static bool is_past_age_limit(const struct dispatch *dispatch, const struct feed_entry *entry)
{
	int64_t limit_ns = dispatch->link.route.max_age_ns;

	return limit_ns && wall_clock_ns() - entry->time_ns > limit_ns;
}

/* The protocol's limit is only a server's default, and our clock may be wrong: so the collector is asked. */
static bool is_hopeless(const struct dispatch *dispatch, const struct feed_entry *entry)
{
	if (dispatch->destination->max_age_ns > 0 && is_past_age_limit(dispatch, entry))
		return true;
	return feed_point(entry->sequence) < dispatch->too_old_past &&
	       entry->time_ns <= dispatch->too_old_time_ns;
}

static struct span interval_points(const struct dispatch *dispatch, const struct feed_entry *entry)
{
	struct span points = { feed_point(entry->interval), feed_point(entry->sequence + 1) };

	array_each(group, &dispatch->interval.groups)
		points.past = max(points.past, group->points.past);
	return points;
}

static void back_off(struct dispatch *dispatch, const struct turn *turn, int64_t retry_after_ns)
{
	int64_t now_ns = monotonic_ns();

	pace_failed(&dispatch->agenda.pace, turn_lane(turn), retry_after_ns, now_ns, hash_number(now_ns));
	if (dispatch->stopping && !dispatch->ledger.status.healthy)
		dispatch->agenda.pace.told_ns = NEVER;
}

/* One request and what came of it. */
struct outing {
	const struct turn *turn;
	const struct feed_entry *entry;
	struct parcel parcel;
	struct attempt attempt;
	enum blame blame;
};

/* Requests that go side by side. */
struct convoy {
	struct outing outings[HTTP_MAX_AT_ONCE];
	size_t count, bytes;
};

static void convoy_done(struct convoy *convoy)
{
	for (size_t i = 0; i < COUNT_OF(convoy->outings); i++)
		parcel_done(&convoy->outings[i].parcel);
}

static int after_taken(struct dispatch *dispatch, const struct outing *outing, struct error *err)
{
	struct ship_counts *counts = &dispatch->ledger.status.counts;
	uint64_t rejected = min(outing->attempt.outcome.rejected, (uint64_t)outing->parcel.shipments);
	uint64_t sent_before = counts->profiles_sent;
	bool is_all_rejected = rejected == outing->parcel.shipments;
	int r = settle(dispatch, outing->parcel.points, is_all_rejected ? FATE_REFUSED : FATE_SENT, err);

	agenda_passed(&dispatch->agenda);
	if (rejected)
		ledger_refusal(&dispatch->ledger, &outing->attempt);

	/* The collector does not say which. */
	rejected = min(rejected, counts->profiles_sent - sent_before);
	counts->profiles_sent -= rejected;
	counts->profiles_refused += rejected;
	return r;
}

static int after_refusal(struct dispatch *dispatch, const struct outing *outing, struct error *err)
{
	if (outing->parcel.shipments > 1) {
		dispatch->unbatched = outing->parcel.points;
		return 0;
	}
	ledger_refusal(&dispatch->ledger, &outing->attempt);
	return settle(dispatch, outing->parcel.points, FATE_REFUSED, err);
}

static int after_too_large(struct dispatch *dispatch, const struct outing *outing, struct error *err)
{
	const struct parcel *parcel = &outing->parcel;

	if (!parcel->can_shrink || parcel->body.size < LEAST_SPLIT_BYTES)
		return after_refusal(dispatch, outing, err);
	log_warning_once("%s finds requests too large, so they are split; lower its max_request_size",
	                 dispatch->destination->name);
	dispatch->max_body_bytes = parcel->body.size / 4 * 3;
	dispatch->forget_max_body_ns = monotonic_ns() + HOUR_NS;
	return 0;
}

static int after_too_old(struct dispatch *dispatch, const struct outing *outing, struct error *err)
{
	dispatch->too_old_past = interval_points(dispatch, outing->entry).past;
	dispatch->too_old_time_ns = outing->entry->time_ns;
	if (!is_past_age_limit(dispatch, outing->entry))
		log_warning_once("%s refuses recent profiles as too old; check this machine's clock, and the "
		                 "collector's age limit",
		                 dispatch->destination->name);
	return settle(dispatch, outing->parcel.points, FATE_TOO_OLD, err);
}

static int after_attempt(struct dispatch *dispatch, const struct outing *outing, struct error *err)
{
	switch (outing->attempt.outcome.kind) {
	case OUTCOME_TAKEN:
		return after_taken(dispatch, outing, err);
	case OUTCOME_TOO_LARGE:
		return after_too_large(dispatch, outing, err);
	case OUTCOME_TOO_OLD:
		return after_too_old(dispatch, outing, err);
	case OUTCOME_REFUSED:
		return after_refusal(dispatch, outing, err);
	case OUTCOME_SUSPECT:
		if (outing->blame == BLAME_GIVE_UP)
			return after_refusal(dispatch, outing, err);
		if (outing->blame == BLAME_REQUEST && !outing->attempt.outcome.retry_after_ns)
			return 0;
		if (outing->parcel.shipments > 1)
			dispatch->unbatched = outing->parcel.points;
		break;
	case OUTCOME_RETRY:
		break;
	}
	back_off(dispatch, outing->turn, outing->attempt.outcome.retry_after_ns);
	return 0;
}

static int take_answer(struct dispatch *dispatch, struct outing *outing, struct error *err)
{
	const struct parcel *parcel = &outing->parcel;
	const struct attempt *attempt = &outing->attempt;

	if (attempt->outcome.kind == OUTCOME_SUSPECT && parcel->shipments == 1)
		outing->blame = agenda_server_error(&dispatch->agenda, parcel->points, monotonic_ns());
	ledger_attempt(&dispatch->ledger, attempt, parcel->body.size, outing->blame != BLAME_UNCLEAR);
	return after_attempt(dispatch, outing, err);
}

/* Failures count as one, and last: by the one that asks for the longest wait. The others stay unsent. */
static int take_answers(struct dispatch *dispatch, struct convoy *convoy, struct error *err)
{
	struct outing *failed = NULL;
	int r = 0;

	for (struct outing *outing = convoy->outings; outing < convoy->outings + convoy->count; outing++) {
		const struct outcome *outcome = &outing->attempt.outcome;

		if (outing->attempt.cause == -ECANCELED)
			continue;
		if (outcome->kind != OUTCOME_RETRY && outcome->kind != OUTCOME_SUSPECT) {
			r = take_answer(dispatch, outing, err) ?: r;
			continue;
		}
		if (failed) {
			dispatch->ledger.status.counts.requests++;
			dispatch->ledger.status.counts.failed_requests++;
		}
		if (!failed || outcome->retry_after_ns > failed->attempt.outcome.retry_after_ns)
			failed = outing;
	}
	return failed ? take_answer(dispatch, failed, err) ?: r : r;
}

static int send_convoy(struct dispatch *dispatch, struct convoy *convoy, enum lane lane, struct error *err)
{
	const struct buffer *bodies[HTTP_MAX_AT_ONCE] = { 0 };
	struct attempt attempts[HTTP_MAX_AT_ONCE];
	int64_t started_ns = monotonic_ns();
	bool overloaded = false;

	if (started_ns - dispatch->saved_ns > SAVE_EVERY_NS)
		dispatch_save(dispatch);
	for (size_t i = 0; i < convoy->count; i++)
		bodies[i] = &convoy->outings[i].parcel.body;

	int64_t sent_ns = monotonic_ns();
	link_send_all(&dispatch->link, bodies, convoy->count, attempts);
	pace_answered(&dispatch->agenda.pace, monotonic_ns() - sent_ns);
	for (size_t i = 0; i < convoy->count; i++) {
		convoy->outings[i].attempt = attempts[i];
		overloaded |= attempts[i].overloaded;
	}
	if (lane == LANE_BACKLOG)
		pace_drained(&dispatch->agenda.pace, convoy->bytes,
		             dispatch->destination->drain_bytes_per_second ?: DEFAULT_DRAIN_BYTES_PER_SECOND,
		             overloaded, started_ns);
	return take_answers(dispatch, convoy, err);
}

static int make_parcel(struct dispatch *dispatch, struct outing *outing, struct span points,
                       struct error *err)
{
	bool goes_alone = outing->turn->kind == TURN_SUSPECT || (dispatch->unbatched.first <= points.first &&
	                                                         points.first < dispatch->unbatched.past);
	bool knows_max_body = dispatch->max_body_bytes && monotonic_ns() < dispatch->forget_max_body_ns;
	struct parcel_rules rules = {
		.destination = dispatch->destination,
		.route = &dispatch->link.route,
		.max_shipments = goes_alone ? 1 : dispatch->link.route.max_shipments,
		.max_body_bytes = knows_max_body ? dispatch->max_body_bytes : SIZE_MAX,
	};

	return parcel_make(&outing->parcel, &rules, dispatch->feed, &dispatch->interval, points, err);
}

static int send_points(struct dispatch *dispatch, const struct turn *turn, const struct feed_entry *entry,
                       struct span points, struct error *err)
{
	scoped_value(convoy_done) struct convoy convoy = { 0 };
	size_t most =
		turn->kind != TURN_SUSPECT && pace_is_slow(&dispatch->agenda.pace) ? HTTP_MAX_AT_ONCE : 1;

	while (convoy.count < most && convoy.bytes < CONVOY_BYTES && !span_is_empty(points)) {
		struct outing *outing = &convoy.outings[convoy.count];
		const struct parcel *parcel = &outing->parcel;

		parcel_done(&outing->parcel);
		*outing = (struct outing){ turn, entry };

		int r = make_parcel(dispatch, outing, points, err);
		if (r < 0 ||
		    (!parcel->body.size && (r = settle(dispatch, parcel->points, parcel->fate, err)) < 0))
			return r;
		points.first = parcel->points.past;
		convoy.bytes += parcel->body.size;
		convoy.count += parcel->body.size > 0;
	}
	return convoy.count ? send_convoy(dispatch, &convoy, turn_lane(turn), err) : 0;
}

static int take_turn(struct dispatch *dispatch, const struct turn *turn, struct error *err)
{
	struct span points = turn->points;
	struct feed_entry entry;

	if (turn->kind == TURN_OLD)
		points.first = max(points.first, feed_point((points.past - 1) / FEED_SHARDS));

	int r = find_entry(dispatch, points, &entry, err);
	if (r <= 0)
		return r;
	if (dispatch->interval.first_sequence != entry.interval) {
		feed_interval_done(&dispatch->interval);
		if ((r = feed_read_interval(dispatch->feed, entry.interval, &dispatch->interval, err)) < 0)
			return r;
	}

	struct span whole = interval_points(dispatch, &entry);
	points = turn->kind == TURN_OLD ? agenda_first_in(&dispatch->agenda, whole)
	                                : span_overlap(points, whole);
	if (is_hopeless(dispatch, &entry))
		return settle(dispatch, points, FATE_TOO_OLD, err);
	if (turn->kind == TURN_YOUNG && is_past_age_limit(dispatch, &entry)) {
		dispatch->agenda.young_first = whole.past;
		return 0;
	}
	return send_points(dispatch, turn, &entry, points, err);
}

/* Returns when the next release is due. */
static int64_t release_if_due(struct dispatch *dispatch, int64_t now_ns)
{
	if (dispatch->newest.past == dispatch->agenda.fresh.past)
		return NEVER;
	if (now_ns < dispatch->release_ns && !dispatch->stopping)
		return dispatch->release_ns;
	agenda_release(&dispatch->agenda, dispatch->newest);
	return NEVER;
}

static int64_t retry_store_later(struct dispatch *dispatch, int code, const struct error *err)
{
	ledger_failing(&dispatch->ledger, code, err->message);
	dispatch->ledger.status.met_damage = code == -EBADMSG;
	return dispatch->stopping ? NEVER : monotonic_ns() + STORE_RETRY_NS;
}

int64_t dispatch_step(struct dispatch *dispatch)
{
	struct error err;
	int r = dispatch->feed ? dispatch_look(dispatch, &err) : dispatch_open(dispatch, &err);

	dispatch->ledger.status.met_damage = false;
	if (r < 0)
		return retry_store_later(dispatch, r, &err);

	int64_t now_ns = monotonic_ns(), release_ns = release_if_due(dispatch, now_ns);
	struct turn turn = agenda_next(&dispatch->agenda, now_ns);
	if (turn.due_ns > now_ns) {
		int64_t due_ns = min(turn.due_ns, release_ns);

		if (due_ns - dispatch->saved_ns > SAVE_EVERY_NS)
			dispatch_save(dispatch);
		return due_ns;
	}
	if (!dispatch->link.destination &&
	    (r = link_open(&dispatch->link, dispatch->destination, dispatch->watch, &err)) < 0) {
		ledger_failing(&dispatch->ledger, r, err.message);
		back_off(dispatch, &turn, 0);
		return now_ns;
	}
	r = take_turn(dispatch, &turn, &err) ?: measure_backlog(dispatch, &err);
	return r < 0 ? retry_store_later(dispatch, r, &err) : now_ns;
}
