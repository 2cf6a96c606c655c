#include "view/ranking.h"

#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "base/pattern.h"

void ranking_done(struct ranking *ranking)
{
	array_done(ranking);
}

static int cover_groups(struct ranking *ranking, const struct groups *groups)
{
	while (ranking->count < groups_count(groups))
		if (array_push(ranking, (struct ranking_row){ .group = ranking->count + 1 }) < 0)
			return -ENOMEM;
	return 0;
}

static void start_profile(struct ranking *ranking)
{
	array_each(row, ranking)
		row->last_sample = 0;
}

static void add_once(struct ranking *ranking, uint32_t group, uint32_t sample, struct tally tally)
{
	struct ranking_row *row = &ranking->items[group - 1];

	if (row->last_sample != sample)
		tally_add(&row->total, tally);
	row->last_sample = sample;
}

int ranking_add(struct ranking *ranking, struct groups *groups, const struct profile *profile,
                const struct measure *measure)
{
	scoped_value(group_reader_done) struct group_reader reader = { groups, profile };

	start_profile(ranking);
	for (uint32_t sample = 1; sample <= profile_sample_count(profile); sample++) {
		struct tally tally = measure_sample(measure, profile, sample);

		if (group_reader_read(&reader, sample) < 0 || cover_groups(ranking, groups) < 0)
			return -ENOMEM;
		tally_add(&ranking->items[reader.path.items[0] - 1].self, tally);
		array_each(group, &reader.path)
			add_once(ranking, *group, sample, tally);
	}
	return 0;
}

int ranking_add_neighbours(struct ranking *callers, struct ranking *callees, uint32_t group,
                           struct groups *groups, const struct profile *profile,
                           const struct measure *measure)
{
	scoped_value(group_reader_done) struct group_reader reader = { groups, profile };

	start_profile(callers);
	start_profile(callees);
	for (uint32_t sample = 1; sample <= profile_sample_count(profile); sample++) {
		struct tally tally = measure_sample(measure, profile, sample);

		if (group_reader_read(&reader, sample) < 0 || cover_groups(callers, groups) < 0 ||
		    cover_groups(callees, groups) < 0)
			return -ENOMEM;
		for (size_t i = 1; i < reader.path.count; i++) {
			uint32_t callee = reader.path.items[i - 1], caller = reader.path.items[i];

			if (callee == group && caller != group)
				add_once(callers, caller, sample, tally);
			else if (caller == group && callee != group)
				add_once(callees, callee, sample, tally);
		}
	}
	return 0;
}

struct sorting {
	const struct groups *groups;
	enum ranking_order order;
};

/* By magnitude, as a profile that is itself a difference has values below zero. */
static int larger_first(int64_t a, int64_t b)
{
	return compare(fabs((double)b), fabs((double)a));
}

static int row_order(const void *left, const void *right, void *context)
{
	const struct ranking_row *a = left, *b = right;
	const struct sorting *sorting = context;
	int by_self = larger_first(a->self.value, b->self.value);
	int by_total = larger_first(a->total.value, b->total.value);

	if (by_self && (sorting->order == ORDER_SELF || !by_total))
		return by_self;
	if (by_total)
		return by_total;
	return strcmp(groups_get(sorting->groups, a->group)->name,
	              groups_get(sorting->groups, b->group)->name);
}

void ranking_sort(struct ranking *ranking, const struct groups *groups, enum ranking_order order)
{
	size_t kept = 0;

	array_each(row, ranking)
		if (row->self.value || row->total.value)
			ranking->items[kept++] = *row;
	ranking->count = kept;
	if (kept)
		qsort_r(ranking->items, kept, sizeof(*ranking->items), row_order,
		        &(struct sorting){ groups, order });
}

int ranking_keep_named(struct ranking *ranking, const struct groups *groups, const char *name,
                       struct error *err)
{
	scoped(pattern_free) struct pattern *pattern = NULL;
	uint32_t exact = groups_find(groups, name);
	int r = exact ? 0 : pattern_compile(name, PATTERN_ANYWHERE, &pattern, err);
	size_t kept = 0;

	for (size_t i = 0; r >= 0 && i < ranking->count; i++) {
		struct ranking_row row = ranking->items[i];

		r = exact ? row.group == exact
		          : pattern_match(pattern, groups_get(groups, row.group)->name, err);
		if (r > 0)
			ranking->items[kept++] = row;
	}
	if (r < 0)
		return r;
	ranking->count = kept;
	if (!kept)
		return error_set(err, -ENOENT,
		                 "no %s with samples matches '%s'; 'everprof report --limit 0' lists them",
		                 grouping_name(groups->grouping), name);
	return 0;
}

static void collapse_recursion(struct group_ids *path)
{
	size_t kept = 0;

	array_each(group, path)
		if (!kept || path->items[kept - 1] != *group)
			path->items[kept++] = *group;
	path->count = kept;
}

int ranking_add_callers(struct ranking *callers, const struct group_ids *chain, struct groups *groups,
                        const struct profile *profile, const struct measure *measure)
{
	scoped_value(group_reader_done) struct group_reader reader = { groups, profile };

	start_profile(callers);
	for (uint32_t sample = 1; sample <= profile_sample_count(profile); sample++) {
		if (group_reader_read(&reader, sample) < 0 || cover_groups(callers, groups) < 0)
			return -ENOMEM;
		collapse_recursion(&reader.path);
		for (size_t i = 0; i + chain->count < reader.path.count; i++)
			if (memcmp(&reader.path.items[i], chain->items,
			           chain->count * sizeof(*chain->items)) == 0)
				add_once(callers, reader.path.items[i + chain->count], sample,
				         measure_sample(measure, profile, sample));
	}
	return 0;
}
