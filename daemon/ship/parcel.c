#include "ship/parcel.h"

#include "base/arith.h"
#include "base/log.h"
#include "base/text.h"

enum {
	/* A batch takes no more profiles once it has this many samples, which bounds its memory. */
	BATCH_SAMPLES = 8000
};

static const struct feed_shards all_shards = { 0, FEED_SHARDS };

struct maker {
	struct parcel *parcel;
	const struct parcel_rules *rules;
	struct feed *feed;
	ARRAY(struct shipment) shipments; /* with their profiles */
	size_t samples;
};

static void unload(struct maker *maker)
{
	array_each(shipment, &maker->shipments)
		profile_free((struct profile *)shipment->profile);
	array_done(&maker->shipments);
	maker->samples = 0;
}

void parcel_done(struct parcel *parcel)
{
	buffer_done(&parcel->body);
}

static bool is_wanted(const struct parcel_rules *rules, const struct feed_group *group)
{
	const struct destination_list *types = &rules->destination->types;

	return route_takes_type(rules->route, group->type) &&
	       (!types->count || destination_list_has(types, group->type));
}

static int load_profile(struct maker *maker, const struct feed_group *group, struct feed_shards shards,
                        struct profile **ret, struct error *err)
{
	scoped(array) ARRAY(const char *) keys = { 0 };
	bool has_states = text_equal(group->type, "wall") || text_equal(group->type, "offcpu");
	int r = has_states ? array_push(&keys, "state") : 0;

	array_each(key, &maker->rules->destination->sample_labels)
		r = r ?: array_push(&keys, *key);
	if (r < 0)
		return error_no_memory(err);
	return feed_load(maker->feed, group, shards, &(struct kept_labels){ keys.items, keys.count }, ret,
	                 err);
}

/* -ENOMSG: there are no samples. */
static int load(struct maker *maker, const struct feed_group *group, struct feed_shards shards, unsigned form,
                struct error *err)
{
	scoped(profile_free) struct profile *profile = NULL;
	int r = load_profile(maker, group, shards, &profile, err);

	if (r < 0 || !profile_sample_count(profile))
		return r < 0 ? r : -ENOMSG;
	if (array_push(&maker->shipments, (struct shipment){ group->type, &group->labels, profile,
	                                                     feed_shards_number(shards), form }) < 0)
		return error_no_memory(err);
	maker->samples += profile_sample_count(take(profile));
	return 0;
}

static int encode(struct maker *maker, size_t count, bool can_shrink, struct error *err)
{
	struct parcel *parcel = maker->parcel;
	int r = route_encode(maker->rules->route, maker->shipments.items, count, &parcel->body, err);

	if (r == 0 && can_shrink && parcel->body.size > maker->rules->max_body_bytes)
		r = -EFBIG;
	if (r < 0)
		buffer_done(&parcel->body);
	parcel->shipments = count;
	parcel->can_shrink = can_shrink;
	return r;
}

/* Returns whether it made a request of several groups. What spoils one is met when that goes alone. */
static bool make_batch(struct maker *maker, const struct feed_group *first, const struct feed_group *past,
                       struct span points)
{
	const struct parcel_rules *rules = maker->rules;
	struct error ignored;

	if (rules->max_shipments < 2 || first + 1 == past || points.first != first->points.first)
		return false;
	for (const struct feed_group *group = first; group < past; group++)
		if (maker->shipments.count == rules->max_shipments || maker->samples >= BATCH_SAMPLES ||
		    group->points.past > points.past || !is_wanted(rules, group) ||
		    route_form_count(rules->route, group->type) > 1 ||
		    load(maker, group, all_shards, 0, &ignored) < 0)
			break;
	for (size_t count = maker->shipments.count; count > 1; count = (count + 1) / 2) {
		maker->parcel->points = (struct span){ points.first, first[count - 1].points.past };
		if (encode(maker, count, true, &ignored) == 0)
			return true;
	}
	return false;
}

/* The longest run of at most `most` shards that starts these points of the group. */
static struct feed_shards leading_shards(const struct feed_group *group, struct span points, uint32_t most)
{
	int64_t width = (int64_t)group->sequences.count;
	struct feed_shards shards = { (points.first - group->points.first) / width, most };

	while (shards.count > 1 &&
	       (shards.first % shards.count || shards.count * width > points.past - points.first))
		shards.count /= 2;
	return shards;
}

/* A profile that goes in several forms has a share of its points for each, and so coarser shards. */
static int make_part(struct maker *maker, const struct feed_group *group, struct span points,
                     struct error *err)
{
	unsigned forms = route_form_count(maker->rules->route, group->type);
	uint32_t share = FEED_SHARDS;

	while (share * forms > FEED_SHARDS)
		share /= 2;
	for (struct feed_shards run = leading_shards(group, points, share);; run.count /= 2) {
		int64_t past = group->points.first +
		               (int64_t)(run.first + run.count) * (int64_t)group->sequences.count;
		uint32_t scale = FEED_SHARDS / share, form = run.first / share;
		struct feed_shards shards = { run.first % share * scale, run.count * scale };

		unload(maker);
		maker->parcel->points = (struct span){ points.first, min(past, points.past) };

		int r = form < forms ? load(maker, group, shards, form, err) : -ENOMSG;
		bool can_shrink = run.count > 1 && maker->samples > 1;
		if (r == 0)
			r = encode(maker, 1, can_shrink, err);
		if (r != -EFBIG || !can_shrink)
			return r;
	}
}

static int skip(struct parcel *parcel, struct span points, enum fate fate)
{
	parcel->points = points;
	parcel->fate = fate;
	return 0;
}

int parcel_make(struct parcel *parcel, const struct parcel_rules *rules, struct feed *feed,
                const struct feed_interval *interval, struct span points, struct error *err)
{
	scoped_value(unload) struct maker maker = { parcel, rules, feed };
	const struct feed_group *group = NULL;

	array_each(candidate, &interval->groups)
		if (candidate->points.first <= points.first && points.first < candidate->points.past)
			group = candidate;
	if (!group) {
		points.past = min(points.past, feed_point(points.first / FEED_SHARDS + 1));
		return skip(parcel, points, FATE_REFUSED);
	}
	if (!is_wanted(rules, group))
		return skip(parcel, span_overlap(points, group->points), FATE_FILTERED);
	if (make_batch(&maker, group, interval->groups.items + interval->groups.count, points))
		return 0;

	int r = make_part(&maker, group, span_overlap(points, group->points), err);
	if (r == -ENOMSG || r == -ENODATA)
		return skip(parcel, parcel->points, r == -ENOMSG ? FATE_SENT : FATE_EXPIRED);
	if (r != -EFBIG && r != -EBADMSG && r != -EINVAL && r != -E2BIG)
		return r;
	log_warning_once("a profile for %s is skipped, and stays in the store: %s", rules->destination->name,
	                 err->message);
	return skip(parcel, parcel->points, FATE_REFUSED);
}
