#include "pipeline/seal.h"

#include "base/arith.h"
#include "base/clock.h"
#include "pipeline/audit.h"
#include "pipeline/budget/cpu_guard.h"
#include "pipeline/builder.h"
#include "pipeline/pacer.h"

#define NO_PROFILE UINT32_MAX
#define NOT_PLACED (UINT32_MAX - 1)

enum {
	SAMPLES_BETWEEN_PAUSES = 256
};

/* A sample's index in the interval, and that of the profile which gets it. */
struct assignment {
	uint32_t profile, sample;
};

/* A profile in the making. It has a subject if it is to be held, and else labels. */
struct draft {
	struct held_profile held;
	unsigned frequency_hz; /* 0 for the usual */
};

struct sealer {
	const struct interval *interval;
	const struct seal_context *context;
	ARRAY(struct draft) drafts;
	ARRAY(uint32_t) profile_of_member; /* for each of its types */
	struct intern shared_keys;         /* the labels of shared profiles */
	ARRAY(uint32_t) shared_profiles;   /* beside those */
	ARRAY(struct assignment) assignments;
	uint64_t accounted_samples;
};

static void draft_done(struct draft *draft)
{
	held_profile_done(&draft->held);
}

static void sealer_done(struct sealer *sealer)
{
	sealer->context->counts->dropped_no_memory +=
		sealer->interval->sample_count - sealer->accounted_samples;
	array_each(draft, &sealer->drafts)
		draft_done(draft);
	array_done(&sealer->drafts);
	array_done(&sealer->profile_of_member);
	intern_done(&sealer->shared_keys);
	array_done(&sealer->shared_profiles);
	array_done(&sealer->assignments);
}

/* Returns 1, 0 if the member is excluded, or -ENOMEM. */
static int label_member(const struct seal_context *context, const struct member *member, struct draft *draft)
{
	scoped_value(verdict_done) struct verdict verdict = { 0 };
	struct held_profile *held = &draft->held;

	if (context->options->grouping == GROUP_ALL)
		return 1;
	if (context->options->grouping == GROUP_BY_PROCESS)
		return labels_set(&held->entry.labels, "comm", member->process->comm) ?: 1;
	if (subject_of_member(&held->subject, member, context->policy) < 0 ||
	    verdict_init(&verdict, context->policy, &held->subject) < 0)
		return -ENOMEM;
	draft->frequency_hz = held->type == PROFILE_CPU ? verdict.frequency_hz : 0;
	if (verdict.standing != VERDICT_FINAL)
		return 1;
	subject_done(&held->subject);
	held->entry.labels = verdict.labels;
	verdict.labels = (struct labels){ 0 };
	return (verdict.types & held->type) != 0;
}

static bool shares_profile(const struct sealer *sealer, const struct process *process)
{
	const struct interval *interval = sealer->interval;
	bool came_and_went = process->began_ns >= interval->start_ns && process->ended_ns &&
	                     process->ended_ns <= interval->end_ns;

	return sealer->context->options->grouping == GROUP_ALL ||
	       (sealer->context->options->grouping == GROUP_BY_LABELS && came_and_went);
}

static struct type_description describe(const struct sealer *sealer, enum profile_type type)
{
	const struct capture_measure *measure = sealer->context->measure;

	if (type != PROFILE_CPU)
		return *type_describe(type);
	return (struct type_description){ measure->type,
		                          { { "samples", "count" }, { measure->type, measure->unit } },
		                          { measure->type, measure->unit } };
}

static int64_t period_of(const struct sealer *sealer, const struct draft *draft)
{
	if (draft->frequency_hz)
		return SECOND_NS / cpu_guard_rate(draft->frequency_hz, sealer->interval->rate_share);
	return sealer->interval->periods[type_index(draft->held.type)] ?: 1;
}

/* Takes the draft. `process` is NULL for a shared profile. Returns its index, or -ENOMEM. */
static int add_profile(struct sealer *sealer, struct draft *draft, const struct process *process)
{
	draft->held.entry.type = describe(sealer, draft->held.type).name;
	if (process) {
		draft->held.entry.pid = process->pid;
		draft->held.entry.process_start_ns = process->start_wall_ns;
	}
	if (array_push(&sealer->drafts, *draft) < 0)
		return -ENOMEM;
	*draft = (struct draft){ 0 };
	return (int)sealer->drafts.count - 1;
}

static int shared_profile(struct sealer *sealer, struct draft *draft)
{
	scoped_value(buffer_done) struct buffer key = { 0 };
	const struct subject *subject = &draft->held.subject;

	buffer_printf(&key, "%u %s\n", draft->held.type, subject->cgroup_path ?: "");
	labels_encode(subject->cgroup_path ? &subject->labels : &draft->held.entry.labels, &key);
	uint32_t id = key.failed ? 0 : intern_add(&sealer->shared_keys, key.bytes, key.size);
	if (!id)
		return -ENOMEM;
	if (id <= sealer->shared_profiles.count)
		return (int)sealer->shared_profiles.items[id - 1];

	int index = add_profile(sealer, draft, NULL);
	return index < 0 || array_push(&sealer->shared_profiles, index) < 0 ? -ENOMEM : index;
}

static int place_member(struct sealer *sealer, const struct member *member, enum profile_type type,
                        uint32_t *ret_profile)
{
	scoped_value(draft_done) struct draft draft = { .held.type = type };
	int r = label_member(sealer->context, member, &draft);

	*ret_profile = NO_PROFILE;
	if (r <= 0)
		return r;
	r = shares_profile(sealer, member->process) ? shared_profile(sealer, &draft)
	                                            : add_profile(sealer, &draft, member->process);
	*ret_profile = r;
	return min(r, 0);
}

static void pause_at(const struct sealer *sealer, size_t progress)
{
	if (progress % SAMPLES_BETWEEN_PAUSES == 0)
		sealer->context->keep_up(sealer->context->context);
}

/* By counting, and so in linear time. The samples of a profile keep their order. */
static int sort_by_profile(struct sealer *sealer)
{
	size_t count = sealer->assignments.count;
	scoped(free) uint32_t *starts = calloc(sealer->drafts.count + 1, sizeof(*starts));
	scoped(array) typeof(sealer->assignments) unsorted = sealer->assignments;

	sealer->assignments = (typeof(unsorted)){ 0 };
	if (!starts || array_reserve(&sealer->assignments, count) < 0)
		return -ENOMEM;
	array_each(assignment, &unsorted)
		starts[assignment->profile + 1]++;
	for (size_t i = 1; i < sealer->drafts.count; i++)
		starts[i] += starts[i - 1];
	array_each(assignment, &unsorted)
		sealer->assignments.items[starts[assignment->profile]++] = *assignment;
	sealer->assignments.count = count;
	return 0;
}

static int assign_sample(struct sealer *sealer, size_t index)
{
	const struct sample_key *key = interval_key(sealer->interval, index);
	uint32_t *profile = &sealer->profile_of_member
	                             .items[(size_t)key->member * PROFILE_TYPE_COUNT + type_index(key->type)];

	if (*profile == NOT_PLACED &&
	    place_member(sealer, sealer->interval->members.items[key->member], key->type, profile) < 0)
		return -ENOMEM;
	if (*profile != NO_PROFILE)
		return array_push(&sealer->assignments, (struct assignment){ *profile, index });
	sealer->context->counts->dropped_by_rule += sealer->interval->tallies.items[index].count;
	sealer->accounted_samples += sealer->interval->tallies.items[index].count;
	return 0;
}

static int assign_samples(struct sealer *sealer)
{
	const struct interval *interval = sealer->interval;

	const struct pipeline_options *options = sealer->context->options;

	for (unsigned left = options->grouping == GROUP_ALL ? options->types : 0; left; left &= left - 1)
		if (shared_profile(sealer, &(struct draft){ .held.type = left & -left }) < 0)
			return -ENOMEM;
	for (size_t i = 0; i < interval->members.count * PROFILE_TYPE_COUNT; i++)
		if (array_push(&sealer->profile_of_member, NOT_PLACED) < 0)
			return -ENOMEM;
	for (size_t i = 0; sealer->profile_of_member.count && i < interval->tallies.count; i++) {
		if (assign_sample(sealer, i) < 0)
			return -ENOMEM;
		pause_at(sealer, i);
	}
	return sort_by_profile(sealer);
}

/* A member whose executable has the most of these samples, or NULL. */
static const struct member *busiest_executable(const struct sealer *sealer, size_t first, size_t past)
{
	scoped_value(map_done) struct map counts = { 0 };
	const struct member *busiest = NULL;
	uintptr_t most = 0;

	for (size_t i = first; i < past; i++) {
		uint32_t sample = sealer->assignments.items[i].sample;
		const struct member *member =
			sealer->interval->members.items[interval_key(sealer->interval, sample)->member];

		if (!member->executable)
			continue;

		uintptr_t count = (uintptr_t)map_get(&counts, member->executable->id) +
		                  max(sealer->interval->tallies.items[sample].count, INT64_C(1));
		(void)map_put(&counts, member->executable->id,
		              (void *)count); /* at worst, another is chosen */
		if (count > most) {
			most = count;
			busiest = member;
		}
	}
	return busiest;
}

/* The longest among the Go programs that have these samples, or 0. */
static int64_t go_heap_period(const struct sealer *sealer, size_t first, size_t past)
{
	int64_t period = 0;

	for (size_t i = first; i < past; i++) {
		const struct sample_key *key =
			interval_key(sealer->interval, sealer->assignments.items[i].sample);

		period = max(period, sealer->interval->members.items[key->member]->go_heap_period);
	}
	return period;
}

static int build_profile(const struct sealer *sealer, struct draft *draft, size_t first, size_t past)
{
	const struct pipeline_options *options = sealer->context->options;
	struct profile *profile = draft->held.entry.profile = profile_new();
	if (!profile)
		return -ENOMEM;

	const struct member *busiest = busiest_executable(sealer, first, past);
	struct builder builder;
	struct type_description type = describe(sealer, draft->held.type);
	int64_t own_period = draft->held.type == PROFILE_HEAP ? go_heap_period(sealer, first, past) : 0;
	builder_init(&builder, profile, sealer->interval, &type, own_period ?: period_of(sealer, draft));
	if (options->grouping != GROUP_BY_LABELS)
		builder.sample_labels = options->labels;
	if (busiest)
		builder_set_main(&builder, busiest);
	for (size_t i = first; i < past; i++) {
		builder_add(&builder, sealer->assignments.items[i].sample);
		audit_sample(sealer->interval, sealer->assignments.items[i].sample, &draft->held.counts,
		             options->quality);
		pause_at(sealer, i);
	}
	builder_done(&builder);
	return profile_check(profile, NULL);
}

static void hand_over(struct sealer *sealer, struct held_profile *profile, struct profile_batch *batch)
{
	struct kept_counts counts = profile->counts;

	profile->entry.kept_samples = counts.kept;
	if (profile->subject.cgroup_path) {
		profile->since_ns = sealer->interval->end_ns;
		if (held_add(sealer->context->held, profile) < 0)
			return;
	} else {
		if (array_push(&batch->profiles, profile->entry) < 0)
			return;
		profile->entry = (struct labelled_profile){ 0 };
		sample_counts_keep(sealer->context->counts, counts);
	}
	sealer->accounted_samples += counts.kept;
}

struct profile_batch *seal_interval(const struct interval *interval, const struct seal_context *context)
{
	scoped_value(sealer_done) struct sealer sealer = { interval, context };
	scoped(profile_batch_free) struct profile_batch *batch = calloc(1, sizeof(*batch));
	size_t past = 0;

	if (!batch || assign_samples(&sealer) < 0)
		return NULL;
	batch->time_ns = interval->start_ns + interval->wall_offset_ns;
	batch->duration_ns = interval->end_ns - interval->start_ns;
	for (size_t index = 0; index < sealer.drafts.count; index++) {
		struct draft *draft = &sealer.drafts.items[index];
		size_t first = past;

		while (past < sealer.assignments.count && sealer.assignments.items[past].profile == index)
			past++;
		if (build_profile(&sealer, draft, first, past) == 0)
			hand_over(&sealer, &draft->held, batch);
	}
	return take(batch);
}
