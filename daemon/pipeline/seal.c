#include "pipeline/seal.h"

#include "base/arith.h"
#include "base/clock.h"
#include "label/process_labels.h"
#include "pipeline/builder.h"

/* A sample's index in the interval, and that of the profile which gets it. */
struct assignment {
	uint32_t profile, sample;
};

struct sealer {
	const struct interval *interval;
	const struct pipeline_options *options;
	const struct capture_measure *measure;
	struct profile_batch *batch;
	ARRAY(uint32_t) profile_of_member;
	struct intern shared_keys;       /* the labels of shared profiles */
	ARRAY(uint32_t) shared_profiles; /* beside those */
	ARRAY(struct assignment) assignments;
};

static void sealer_done(struct sealer *sealer)
{
	profile_batch_free(sealer->batch);
	array_done(&sealer->profile_of_member);
	intern_done(&sealer->shared_keys);
	array_done(&sealer->shared_profiles);
	array_done(&sealer->assignments);
}

static int label_member(const struct sealer *sealer, const struct member *member, struct labels *labels)
{
	const struct pipeline_options *options = sealer->options;

	if (options->grouping == GROUP_ALL)
		return 0;
	if (options->grouping == GROUP_BY_PROCESS)
		return labels_set(labels, "comm", member->process->comm);
	if (host_labels_add(labels) < 0 ||
	    process_labels_add(labels, member->process, member->cgroup_path,
	                       member->executable ? member->executable->object : NULL) < 0)
		return -ENOMEM;
	return options->labels ? labels_set_all(labels, options->labels) : 0;
}

static bool shares_profile(const struct sealer *sealer, const struct process *process)
{
	const struct interval *interval = sealer->interval;
	bool came_and_went = process->began_ns >= interval->start_ns && process->ended_ns &&
	                     process->ended_ns <= interval->end_ns;

	return sealer->options->grouping == GROUP_ALL ||
	       (sealer->options->grouping == GROUP_BY_LABELS && came_and_went);
}

/* Takes the labels. `process` is NULL for a shared profile. Returns its index, or -ENOMEM. */
static int add_profile(struct sealer *sealer, struct labels *labels, const struct process *process)
{
	struct labelled_profile entry = { .type = sealer->measure->type, .labels = *labels };

	if (process) {
		entry.pid = process->pid;
		entry.process_start_ns = process->start_wall_ns;
	}
	if (array_push(&sealer->batch->profiles, entry) < 0)
		return -ENOMEM;
	*labels = (struct labels){ 0 };
	return (int)sealer->batch->profiles.count - 1;
}

static int shared_profile(struct sealer *sealer, struct labels *labels)
{
	scoped_value(buffer_done) struct buffer key = { 0 };

	labels_encode(labels, &key);
	uint32_t id = key.failed ? 0 : intern_add(&sealer->shared_keys, key.bytes, key.size);
	if (!id)
		return -ENOMEM;
	if (id <= sealer->shared_profiles.count)
		return (int)sealer->shared_profiles.items[id - 1];

	int index = add_profile(sealer, labels, NULL);
	return index < 0 || array_push(&sealer->shared_profiles, index) < 0 ? -ENOMEM : index;
}

static int place_member(struct sealer *sealer, const struct member *member)
{
	scoped_value(labels_done) struct labels labels = { 0 };

	if (label_member(sealer, member, &labels) < 0)
		return -ENOMEM;

	int index = shares_profile(sealer, member->process) ? shared_profile(sealer, &labels)
	                                                    : add_profile(sealer, &labels, member->process);
	return index < 0 ? index : array_push(&sealer->profile_of_member, index);
}

static int by_profile(const void *left, const void *right)
{
	const struct assignment *a = left, *b = right;

	return compare(a->profile, b->profile) ?: compare(a->sample, b->sample);
}

static int assign_samples(struct sealer *sealer)
{
	const struct interval *interval = sealer->interval;

	if (sealer->options->grouping == GROUP_ALL && shared_profile(sealer, &(struct labels){ 0 }) < 0)
		return -ENOMEM;
	array_each(member, &interval->members)
		if (place_member(sealer, *member) < 0)
			return -ENOMEM;
	for (size_t i = 0; sealer->profile_of_member.count && i < interval->tallies.count; i++) {
		struct assignment assignment = {
			sealer->profile_of_member.items[interval_key(interval, i)->member], i
		};

		if (array_push(&sealer->assignments, assignment) < 0)
			return -ENOMEM;
	}
	array_sort(&sealer->assignments, by_profile);
	return 0;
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
		                  sealer->interval->tallies.items[sample].count;
		(void)map_put(&counts, member->executable->id,
		              (void *)count); /* at worst, another is chosen */
		if (count > most) {
			most = count;
			busiest = member;
		}
	}
	return busiest;
}

static int build_profile(const struct sealer *sealer, struct labelled_profile *entry, size_t first,
                         size_t past)
{
	entry->profile = profile_new();
	if (!entry->profile)
		return -ENOMEM;

	const struct member *busiest = busiest_executable(sealer, first, past);
	struct builder builder;
	builder_init(&builder, entry->profile, sealer->interval, sealer->measure);
	if (sealer->options->grouping != GROUP_BY_LABELS)
		builder.sample_labels = sealer->options->labels;
	if (busiest)
		builder_set_main(&builder, busiest);
	for (size_t i = first; i < past; i++)
		builder_add(&builder, sealer->assignments.items[i].sample);
	builder_done(&builder);
	return profile_check(entry->profile, NULL);
}

struct profile_batch *seal_interval(const struct interval *interval, const struct pipeline_options *options,
                                    const struct capture_measure *measure)
{
	scoped_value(sealer_done) struct sealer sealer = { interval, options, measure,
		                                           calloc(1, sizeof(struct profile_batch)) };
	size_t past = 0;

	if (!sealer.batch || assign_samples(&sealer) < 0)
		return NULL;
	sealer.batch->time_ns = interval->start_ns + interval->wall_offset_ns;
	sealer.batch->duration_ns = interval->end_ns - interval->start_ns;
	for (size_t index = 0; index < sealer.batch->profiles.count; index++) {
		size_t first = past;

		while (past < sealer.assignments.count && sealer.assignments.items[past].profile == index)
			past++;
		if (build_profile(&sealer, &sealer.batch->profiles.items[index], first, past) < 0)
			return NULL;
	}
	return take(sealer.batch);
}
