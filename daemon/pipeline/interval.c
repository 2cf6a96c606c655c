#include "pipeline/interval.h"

#include "base/arith.h"

/* With its process, program and mappings. */
#define USUAL_MEMBER_BYTES KIB

struct interval *interval_new(int64_t start_ns)
{
	struct interval *interval = malloc(sizeof(*interval));

	if (interval)
		*interval = (struct interval){ .start_ns = start_ns };
	return interval;
}

static void member_free(struct member *member)
{
	array_each(placement, &member->placements) {
		module_unref(placement->cache->module);
		name_cache_unref(placement->cache);
	}
	array_done(&member->placements);
	module_unref(member->executable);
	process_unref(member->process);
	free(member->cgroup_path);
	free(member);
}

void interval_free(struct interval *interval)
{
	if (!interval)
		return;
	array_each(member, &interval->members)
		member_free(*member);
	array_done(&interval->members);
	map_done(&interval->members_by_id);
	intern_done(&interval->stacks);
	intern_done(&interval->go_labels);
	intern_done(&interval->keys);
	array_done(&interval->tallies);
	free(interval);
}

struct member *interval_member(struct interval *interval, struct process *process)
{
	struct member *known = map_get(&interval->members_by_id, process->id);

	if (known)
		return known;

	scoped(free) struct member *member = malloc(sizeof(*member));
	if (!member || array_reserve(&interval->members, interval->members.count + 1) < 0 ||
	    map_put(&interval->members_by_id, process->id, member) < 0)
		return NULL;
	*member = (struct member){ .process = process_ref(process), .index = interval->members.count };
	interval->members.items[interval->members.count++] = member;
	return take(member);
}

static struct placement *find_placement(const struct member *member, const struct name_cache *cache)
{
	array_each(placement, &member->placements)
		if (placement->cache == cache)
			return placement;
	return NULL;
}

int member_use_frame(struct member *member, const struct frame *frame, uint64_t bias)
{
	struct placement *placement = find_placement(member, frame->cache);

	if (placement) {
		placement->newest_serial = max(placement->newest_serial, frame->serial);
		return 0;
	}
	if (array_push(&member->placements, (struct placement){ frame->cache, bias, frame->serial }) < 0)
		return -ENOMEM;
	module_ref(name_cache_ref(frame->cache)->module);
	return 0;
}

uint64_t member_bias(const struct member *member, const struct name_cache *cache)
{
	const struct placement *placement = find_placement(member, cache);

	return placement ? placement->bias : 0;
}

int interval_add(struct interval *interval, struct sample_key key, struct frame *const *frames,
                 size_t frame_count, const struct tally *tally)
{
	key.stack = intern_add(&interval->stacks, frames, frame_count * sizeof(*frames));
	if (!key.stack || array_reserve(&interval->tallies, interval->tallies.count + 1) < 0)
		return -ENOMEM;

	uint32_t id = intern_add(&interval->keys, &key, sizeof(key));
	if (!id)
		return -ENOMEM;
	if (id > interval->tallies.count)
		interval->tallies.items[interval->tallies.count++] = (struct tally){ 0 };
	struct tally *sum = &interval->tallies.items[id - 1];
	sum->count += tally->count;
	for (size_t i = 0; i < MAX_TYPE_VALUES; i++)
		sum->values[i] = saturating_add(sum->values[i], tally->values[i]);
	interval->sample_count += tally->count;
	return 0;
}

size_t interval_memory_bytes(const struct interval *interval)
{
	return intern_memory_bytes(&interval->stacks) + intern_memory_bytes(&interval->go_labels) +
	       intern_memory_bytes(&interval->keys) + interval->tallies.count * sizeof(struct tally) +
	       interval->members.count * USUAL_MEMBER_BYTES;
}

static bool member_has_names(const struct member *member)
{
	array_each(placement, &member->placements)
		if (placement->cache->answered < placement->newest_serial)
			return false;
	return true;
}

/* It is asked at every answer, so it starts where it stopped last. */
bool interval_has_names(struct interval *interval)
{
	for (size_t left = interval->members.count; left; left--) {
		if (!member_has_names(interval->members.items[interval->awaited_member]))
			return false;
		interval->awaited_member = (interval->awaited_member + 1) % interval->members.count;
	}
	return true;
}

void interval_hurry_ended(const struct interval *interval)
{
	array_each(member, &interval->members) {
		if (!(*member)->process->ended_ns)
			continue;
		array_each(placement, &(*member)->placements)
			if (placement->cache->answered < placement->newest_serial)
				name_cache_process_ended(placement->cache);
	}
}
