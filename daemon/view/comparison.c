#include "view/comparison.h"

#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "profile/merge.h"

#define FALSE_DISCOVERY_RATE 0.05

struct ranked_run {
	const struct profile *profile;
	struct measure measure;
	double weight; /* a side's value is the sum of its runs' values over the sum of their weights */
	struct tally kept;
	struct ranking all, callers, callees;
};

struct builder {
	struct comparison *comparison;
	ARRAY(struct ranked_run) runs;    /* the base's, then the new side's */
	struct observation *observations; /* one for each run */
};

static void builder_done(struct builder *builder)
{
	array_each(run, &builder->runs) {
		ranking_done(&run->all);
		ranking_done(&run->callers);
		ranking_done(&run->callees);
	}
	array_done(&builder->runs);
	free(builder->observations);
}

void comparison_done(struct comparison *comparison)
{
	groups_done(&comparison->groups);
	array_done(&comparison->rows);
	array_done(&comparison->callers);
	array_done(&comparison->callees);
}

double change_relative(const struct change *change)
{
	return change->after == change->before ? 0 : (change->after - change->before) / fabs(change->before);
}

/* By which the sum of a side's runs is multiplied. */
static double side_factor(const struct comparison *comparison, enum side side)
{
	double repeats = comparison->options.runs_are_parts ? 1 : (double)comparison->run_counts[side];

	return (side == SIDE_NEW ? comparison->scale : 1) / repeats;
}

static int find_scale(struct comparison *comparison, const struct runs *sides, struct error *err)
{
	enum normalize normalize = comparison->options.normalize;
	const double *sizes = normalize == NORMALIZE_TOTAL ? comparison->wholes : comparison->durations_ns;

	comparison->scale = 1;
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		comparison->run_counts[side] = sides[side].count;
		array_each(run, &sides[side]) {
			if (normalize == NORMALIZE_DURATION && run->profile->duration_ns <= 0)
				return error_set(
					err, -ENODATA,
					"a profile has no duration to normalize by; try --normalize total");
			comparison->wholes[side] += run->whole * side_factor(comparison, side);
			comparison->durations_ns[side] +=
				(double)run->profile->duration_ns * side_factor(comparison, side);
		}
	}
	if (normalize == NORMALIZE_NONE)
		return 0;
	if (sizes[SIDE_BASE] <= 0 || sizes[SIDE_NEW] <= 0)
		return error_set(err, -ENODATA,
		                 "one side has no total to normalize by; try --normalize none");
	comparison->scale = sizes[SIDE_BASE] / sizes[SIDE_NEW];
	return 0;
}

/* What a run's values are expected to be in proportion to. */
static double run_size(const struct comparison_options *options, const struct run *run)
{
	if (options->normalize == NORMALIZE_TOTAL)
		return run->whole;
	if (options->normalize == NORMALIZE_DURATION || options->runs_are_parts)
		return fmax((double)run->profile->duration_ns, 1);
	return 1;
}

static int rank_side(struct builder *builder, const struct runs *runs, enum side side)
{
	struct comparison *comparison = builder->comparison;
	double sizes = 0;

	array_each(run, runs)
		sizes += run_size(&comparison->options, run);
	array_each(run, runs) {
		struct ranked_run *ranked = &builder->runs.items[builder->runs.count++];

		*ranked = (struct ranked_run){
			.profile = run->profile,
			.measure = measure_of(run->profile, measure_default_type(run->profile)),
			.weight = run_size(&comparison->options, run) / sizes / side_factor(comparison, side),
		};
		ranked->kept = measure_total(&ranked->measure, run->profile);
		if (ranking_add(&ranked->all, &comparison->groups, run->profile, &ranked->measure) < 0)
			return -ENOMEM;
	}
	return 0;
}

static void observe(const struct builder *builder, size_t run, struct tally tally)
{
	builder->observations[run] =
		(struct observation){ (double)tally.value, tally.squares, builder->runs.items[run].weight };
}

/* A side with one run is taken to vary as much as one run of the other side. */
static void borrow_spread(struct estimate *single, struct estimate other, size_t other_count)
{
	if (other_count > 1)
		*single = (struct estimate){ single->value,
			                     fmax(single->variance, other.variance * (double)other_count),
			                     other.freedom };
}

static struct change compare_observations(const struct builder *builder)
{
	const size_t *counts = builder->comparison->run_counts;
	struct estimate before = estimate_ratio(builder->observations, counts[SIDE_BASE]);
	struct estimate after = estimate_ratio(builder->observations + counts[SIDE_BASE], counts[SIDE_NEW]);

	if (counts[SIDE_BASE] == 1)
		borrow_spread(&before, after, counts[SIDE_NEW]);
	else if (counts[SIDE_NEW] == 1)
		borrow_spread(&after, before, counts[SIDE_BASE]);

	struct change change = { before.value, after.value, estimate_difference(before, after) };
	if (counts[SIDE_BASE] == 1 || counts[SIDE_NEW] == 1)
		change.difference.freedom = fmin(before.freedom, after.freedom);
	/* What is left of rounding is no change, even among exact counts. */
	if (fabs(change.difference.value) <= 1e-12 * fabs(change.before)) {
		change.after = change.before;
		change.difference.value = 0;
	}
	change.p_value = estimate_p_value(change.difference);
	return change;
}

/* `ranking_offset` picks one of each run's rankings. */
static struct change compare_group(const struct builder *builder, size_t ranking_offset, uint32_t group,
                                   enum ranking_order column)
{
	for (size_t run = 0; run < builder->runs.count; run++) {
		const struct ranking *ranking =
			(const void *)((const char *)&builder->runs.items[run] + ranking_offset);
		struct ranking_row row =
			group <= ranking->count ? ranking->items[group - 1] : (struct ranking_row){ 0 };

		observe(builder, run, column == ORDER_SELF ? row.self : row.total);
	}
	return compare_observations(builder);
}

static int compare_groups(const struct builder *builder, size_t ranking_offset, struct change_rows *rows)
{
	for (uint32_t group = 1; group <= groups_count(&builder->comparison->groups); group++) {
		struct change_row row = { group, compare_group(builder, ranking_offset, group, ORDER_SELF),
			                  compare_group(builder, ranking_offset, group, ORDER_TOTAL) };

		if ((row.total.before != 0 || row.total.after != 0) && array_push(rows, row) < 0)
			return -ENOMEM;
	}
	return 0;
}

static bool is_large(const struct comparison *comparison, const struct change *change)
{
	double size = fmax(fabs(change->before), fabs(change->after));

	return size > 0 && size >= comparison->options.min_share * fabs(comparison->total.before);
}

struct p_values {
	double *items;
	size_t count, capacity;
};

static int add_test(const struct comparison *comparison, struct p_values *tests, const struct change *change)
{
	return is_large(comparison, change) ? array_push(tests, change->p_value) : 0;
}

/* Small rows stay out of the count of tests, where they would drown the large ones, and face a stricter one.
 */
static void judge(const struct comparison *comparison, struct change *change, double threshold)
{
	bool large = is_large(comparison, change);

	if (!large)
		threshold = fmin(threshold, FALSE_DISCOVERY_RATE / 2 / (double)(comparison->rows.count + 1));
	change->real = change->p_value <= threshold;
	change->exceeds = large && change_relative(change) > comparison->options.fail_above;
	change->regressed = change->real && change->exceeds;
}

static int row_order(const void *left, const void *right, void *context)
{
	const struct change_row *a = left, *b = right;
	const struct comparison *comparison = context;
	int by_self = compare(fabs(b->self.difference.value), fabs(a->self.difference.value));
	int by_total = compare(fabs(b->total.difference.value), fabs(a->total.difference.value));

	return (comparison->options.order == ORDER_SELF ? by_self : 0) ?: by_total
	       ?: compare(b->self.before, a->self.before)
	       ?: strcmp(groups_get(&comparison->groups, a->group)->name, groups_get(&comparison->groups, b->group)->name);
}

static void judge_rows(struct comparison *comparison, struct change_rows *rows, double threshold)
{
	array_each(row, rows) {
		judge(comparison, &row->self, threshold);
		judge(comparison, &row->total, threshold);
	}
	if (rows->count)
		qsort_r(rows->items, rows->count, sizeof(*rows->items), row_order, comparison);
}

static int judge_all(struct comparison *comparison)
{
	scoped(array) struct p_values tests = { 0 };
	int r = add_test(comparison, &tests, &comparison->total);

	for (size_t i = 0; r == 0 && i < comparison->rows.count; i++) {
		const struct change_row *row = &comparison->rows.items[i];

		r = add_test(comparison, &tests, &row->self);
		if (r == 0 && (row->total.before != row->self.before || row->total.after != row->self.after))
			r = add_test(comparison, &tests, &row->total);
	}

	double threshold = discovery_threshold(tests.items, tests.count, FALSE_DISCOVERY_RATE);
	judge(comparison, &comparison->total, threshold);
	judge_rows(comparison, &comparison->rows, threshold);
	judge_rows(comparison, &comparison->callers, threshold);
	judge_rows(comparison, &comparison->callees, threshold);
	comparison->regression_count = comparison->total.regressed;
	array_each(row, &comparison->rows)
		comparison->regression_count += row->self.regressed || row->total.regressed;
	return r;
}

/* Of several matches, the largest. */
static int find_subject(struct comparison *comparison, struct error *err)
{
	scoped_value(ranking_done) struct ranking matches = { 0 };

	array_each(row, &comparison->rows) {
		double size = fmin(fmax(fabs(row->total.before), fabs(row->total.after)), 0x1p62);

		if (array_push(&matches, (struct ranking_row){ .group = row->group,
		                                               .total.value = (int64_t)ceil(size) }) < 0)
			return error_no_memory(err);
	}
	ranking_sort(&matches, &comparison->groups, ORDER_TOTAL);

	int r = ranking_keep_named(&matches, &comparison->groups, comparison->options.subject, err);
	if (r == 0) {
		comparison->subject = matches.items[0].group;
		comparison->other_subjects = matches.count - 1;
	}
	return r;
}

static int compare_neighbours(struct builder *builder, struct error *err)
{
	struct comparison *comparison = builder->comparison;
	int r = find_subject(comparison, err);

	if (r < 0)
		return r;
	array_each(run, &builder->runs)
		if (ranking_add_neighbours(&run->callers, &run->callees, comparison->subject,
		                           &comparison->groups, run->profile, &run->measure) < 0)
			return error_no_memory(err);
	if (compare_groups(builder, offsetof(struct ranked_run, callers), &comparison->callers) < 0 ||
	    compare_groups(builder, offsetof(struct ranked_run, callees), &comparison->callees) < 0)
		return error_no_memory(err);
	return 0;
}

int comparison_build(struct comparison *comparison, const struct runs sides[SIDE_COUNT],
                     const struct comparison_options *options, struct error *err)
{
	scoped_value(builder_done) struct builder builder = { .comparison = comparison };
	size_t count = sides[SIDE_BASE].count + sides[SIDE_NEW].count;

	*comparison = (struct comparison){ .options = *options, .groups.grouping = options->grouping };

	int r = find_scale(comparison, sides, err);
	if (r < 0)
		return r;
	builder.observations = calloc(count, sizeof(*builder.observations));
	if (!builder.observations || array_reserve(&builder.runs, count) < 0 ||
	    rank_side(&builder, &sides[SIDE_BASE], SIDE_BASE) < 0 ||
	    rank_side(&builder, &sides[SIDE_NEW], SIDE_NEW) < 0 ||
	    compare_groups(&builder, offsetof(struct ranked_run, all), &comparison->rows) < 0)
		return error_no_memory(err);

	comparison->measure = builder.runs.items[0].measure;
	for (size_t run = 0; run < count; run++)
		observe(&builder, run, builder.runs.items[run].kept);
	comparison->total = compare_observations(&builder);
	if (options->subject && (r = compare_neighbours(&builder, err)) < 0)
		return r;
	return judge_all(comparison) < 0 ? error_no_memory(err) : 0;
}

static int add_scaled(struct profile *sum, const struct profile *profile, double factor, struct error *err)
{
	scoped_value(profile_copier_done) struct profile_copier copier = { 0 };
	struct profile_label base = { .key = profile_add_string(sum, "pprof::base"),
		                      .text = profile_add_string(sum, "true") };

	profile_copier_init(&copier, sum, profile);
	copier.added_labels = &base;
	copier.added_label_count = factor < 0;

	int r = profile_copy_header(&copier, err);
	for (uint32_t id = 1; r == 0 && id <= profile_sample_count(profile); id++) {
		const struct profile_sample *sample = profile_sample(profile, id);
		struct profile_sample copy = { profile_copy_stack(&copier, sample->stack),
			                       profile_copy_labels(&copier, sample->labels) };
		int64_t values[PROFILE_MAX_VALUES];

		for (unsigned type = 0; type < profile->type_count; type++)
			values[type] = llround(fmax(
				fmin((double)profile_values(profile, id)[type] * factor, 0x1p62), -0x1p62));
		profile_add_sample(sum, copy, values);
	}
	return r ?: profile_check(sum, err);
}

int comparison_profile(const struct comparison *comparison, const struct runs sides[SIDE_COUNT],
                       struct profile **ret, struct error *err)
{
	scoped(profile_free) struct profile *difference = profile_new();

	if (!difference)
		return error_no_memory(err);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		array_each(run, &sides[side]) {
			int r = add_scaled(difference, run->profile,
			                   side_factor(comparison, side) * (side == SIDE_BASE ? -1 : 1), err);

			if (r < 0)
				return r;
		}
	}
	difference->duration_ns = llround(fmin(comparison->durations_ns[SIDE_BASE], 0x1p62));
	*ret = take(difference);
	return 0;
}
