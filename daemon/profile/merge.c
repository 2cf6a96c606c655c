/* The laws by which profiles add up. */
#include "profile/merge.h"

#include <strings.h>

#include "base/arith.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"

static const struct unit {
	const char *name, *symbol;
	const char *base;
	int64_t size; /* in the base unit */
} units[] = {
	{ "nanoseconds", "ns", "ns", 1 },
	{ "microseconds", "us", "ns", 1000 },
	{ "milliseconds", "ms", "ns", MILLISECOND_NS },
	{ "seconds", "s", "ns", SECOND_NS },
	{ "minutes", "min", "ns", MINUTE_NS },
	{ "hours", "hr", "ns", HOUR_NS },
	{ "bytes", "b", "b", 1 },
	{ "kilobytes", "kb", "b", KIB },
	{ "megabytes", "mb", "b", MIB },
	{ "gigabytes", "gb", "b", GIB },
};

/* A unit that is not in the table is its own base. */
static struct unit find_unit(const char *text)
{
	size_t length = strlen(text);

	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (strcasecmp(text, units[i].symbol) == 0 ||
		    (length + 1 >= strlen(units[i].name) && strncasecmp(text, units[i].name, length) == 0))
			return units[i];
	return (struct unit){ .base = text, .size = 1 };
}

/* A sample type as text, which can be compared across profiles. */
struct named_type {
	const char *type, *unit;
};

static struct named_type named(const struct profile *profile, struct value_type type)
{
	return (struct named_type){ profile_string(profile, type.type), profile_string(profile, type.unit) };
}

static bool is_convertible(struct named_type a, struct named_type b)
{
	return text_equal(a.type, b.type) && text_equal(find_unit(a.unit).base, find_unit(b.unit).base);
}

static struct unit_ratio ratio_between(struct named_type from, struct named_type to)
{
	return (struct unit_ratio){ .times = find_unit(from.unit).size, .over = find_unit(to.unit).size };
}

/* Rounds to the nearest, and stops at the limits. */
static int64_t rescale(int64_t value, struct unit_ratio ratio)
{
	if (ratio.times == ratio.over)
		return value;

	__int128 scaled =
		((__int128)value * ratio.times + (value < 0 ? -ratio.over : ratio.over) / 2) / ratio.over;
	return scaled > INT64_MAX ? INT64_MAX : scaled < INT64_MIN ? INT64_MIN : (int64_t)scaled;
}

/* Returns -1 if there is none. The search starts at `likely`, as a type may be there twice. */
static int find_column(const struct profile *profile, struct named_type wanted, unsigned likely)
{
	for (unsigned step = 0; step < profile->type_count; step++) {
		unsigned column = (likely + step) % profile->type_count;

		if (is_convertible(named(profile, profile->types[column]), wanted))
			return column;
	}
	return -1;
}

static void describe_types(const struct profile *profile, struct buffer *out)
{
	for (unsigned i = 0; i < profile->type_count; i++) {
		struct named_type type = named(profile, profile->types[i]);

		buffer_printf(out, "%s%.32s/%.32s", i ? ", " : "", type.type, type.unit);
	}
	if (profile->period_type.type)
		buffer_printf(out, " (sampled by %.32s)", profile_string(profile, profile->period_type.type));
}

static int cannot_merge(const struct profile *a, const struct profile *b, struct error *err)
{
	scoped_value(buffer_done) struct buffer text = { 0 };

	describe_types(a, &text);
	buffer_append_text(&text, " with one of ");
	describe_types(b, &text);
	return error_set(err, -EINVAL, "cannot merge a profile of %s; choose profiles of one type",
	                 buffer_text(&text));
}

/* Samples of CPU time and samples of wall time are both samples/count, yet do not add up. */
static bool periods_agree(const struct profile *a, const struct profile *b)
{
	return !a->period_type.type || !b->period_type.type ||
	       is_convertible(named(a, a->period_type), named(b, b->period_type));
}

static bool match_columns(struct profile_copier *copier)
{
	const struct profile *from = copier->from, *to = copier->to;

	for (unsigned i = 0; i < to->type_count; i++) {
		struct named_type wanted = named(to, to->types[i]);

		copier->columns[i] = find_column(from, wanted, i);
		if (copier->columns[i] < 0)
			return false;
		copier->ratios[i] = ratio_between(named(from, from->types[copier->columns[i]]), wanted);
	}
	return true;
}

static void merge_period(struct profile_copier *copier)
{
	const struct profile *from = copier->from;
	struct profile *to = copier->to;

	if (!to->period_type.type) {
		to->period_type.type = profile_copy_string(copier, from->period_type.type);
		to->period_type.unit = profile_copy_string(copier, from->period_type.unit);
	}

	struct unit_ratio ratio = ratio_between(named(from, from->period_type), named(to, to->period_type));
	to->period = max(to->period, rescale(from->period, ratio));
}

int profile_copy_header(struct profile_copier *copier, struct error *err)
{
	const struct profile *from = copier->from;
	struct profile *to = copier->to;

	if (!periods_agree(to, from))
		return cannot_merge(to, from, err);
	if (!to->type_count)
		for (unsigned i = 0; i < from->type_count; i++)
			profile_add_type(to, named(from, from->types[i]).type,
			                 named(from, from->types[i]).unit);
	if (!match_columns(copier))
		return profile_check(to, err) ?: cannot_merge(to, from, err);

	if (from->time_ns && (!to->time_ns || from->time_ns < to->time_ns))
		to->time_ns = from->time_ns;
	if (__builtin_add_overflow(to->duration_ns, from->duration_ns, &to->duration_ns))
		to->duration_ns = INT64_MAX;
	merge_period(copier);
	for (unsigned i = 0; i < to->type_count && !to->default_type; i++)
		if (from->types[copier->columns[i]].type == from->default_type)
			to->default_type = to->types[i].type;
	if (!profile_mapping_count(to) && profile_mapping_count(from))
		to->main_mapping = profile_copy_mapping(copier, from->main_mapping ?: 1);
	array_each(comment, &from->comments)
		profile_add_comment(to, profile_string(from, *comment));
	return profile_check(to, err);
}

/* Adds a sample of `from`, with `stand_in` for a stack of which no frame is kept. */
static void copy_sample(struct profile_copier *copier, uint32_t id, uint32_t stand_in)
{
	const struct profile_sample *sample = profile_sample(copier->from, id);
	int64_t values[PROFILE_MAX_VALUES], any = 0;

	for (unsigned i = 0; i < copier->to->type_count; i++) {
		values[i] = rescale(profile_values(copier->from, id)[copier->columns[i]], copier->ratios[i]);
		any |= values[i];
	}
	if (!any)
		return;

	struct profile_sample copy = {
		.stack = profile_copy_stack(copier, sample->stack) ?: stand_in,
		.labels = profile_copy_labels(copier, sample->labels),
	};
	profile_add_sample(copier->to, copy, values);
}

void profile_copy_sample(struct profile_copier *copier, uint32_t sample)
{
	copy_sample(copier, sample, 0);
}

void profile_copy_samples(struct profile_copier *copier)
{
	for (uint32_t sample = 1; sample <= profile_sample_count(copier->from); sample++)
		profile_copy_sample(copier, sample);
}

int profile_merge_into(struct profile *to, const struct profile *from, struct error *err)
{
	scoped_value(profile_copier_done) struct profile_copier copier = { 0 };

	profile_copier_init(&copier, to, from);

	int r = profile_copy_header(&copier, err);
	if (r < 0)
		return r;
	profile_copy_samples(&copier);
	return profile_check(to, err);
}

/* Keeps the types that the profile has too, each in the finer of the two units. Returns how many. */
static unsigned narrow(struct named_type *types, unsigned count, const struct profile *profile)
{
	unsigned kept = 0;

	for (unsigned i = 0; i < count; i++) {
		int column = find_column(profile, types[i], i);
		if (column < 0)
			continue;

		struct named_type other = named(profile, profile->types[column]);
		types[kept++] = find_unit(other.unit).size < find_unit(types[i].unit).size ? other : types[i];
	}
	return kept;
}

int profile_new_common(const struct profile *const *profiles, size_t count, struct profile **ret,
                       struct error *err)
{
	scoped(profile_free) struct profile *common = profile_new();
	const struct profile *first = profiles[0], *finest_period = first;
	struct named_type types[PROFILE_MAX_VALUES];
	unsigned type_count = first->type_count;

	if (!common)
		return error_no_memory(err);
	for (unsigned i = 0; i < type_count; i++)
		types[i] = named(first, first->types[i]);
	for (size_t i = 1; i < count; i++) {
		const struct profile *next = profiles[i];
		struct unit_ratio ratio = ratio_between(named(next, next->period_type),
		                                        named(finest_period, finest_period->period_type));

		type_count = narrow(types, type_count, next);
		if (!type_count || !periods_agree(finest_period, next))
			return cannot_merge(type_count ? finest_period : first, next, err);
		if (next->period_type.type && (!finest_period->period_type.type || ratio.times < ratio.over))
			finest_period = next;
	}
	for (unsigned i = 0; i < type_count; i++)
		profile_add_type(common, types[i].type, types[i].unit);

	struct named_type period = named(finest_period, finest_period->period_type);
	common->period_type.type = profile_add_string(common, period.type);
	common->period_type.unit = profile_add_string(common, period.unit);
	if (common->failed)
		return error_no_memory(err);
	*ret = take(common);
	return 0;
}

int profile_merge(const struct profile *const *profiles, size_t count, struct profile **ret,
                  struct error *err)
{
	scoped(profile_free) struct profile *sum = NULL;
	int r = profile_new_common(profiles, count, &sum, err);

	for (size_t i = 0; i < count && r == 0; i++)
		r = profile_merge_into(sum, profiles[i], err);
	if (r < 0)
		return r;
	*ret = take(sum);
	return 0;
}

static bool is_user_frame(const struct profile *profile, uint32_t location, void *context)
{
	return profile_location(profile, location)->kind != FRAME_KERNEL;
}

static uint32_t add_marker_stack(struct profile *profile, const char *name)
{
	struct profile_function function = { .name = profile_add_string(profile, name) };
	struct profile_line line = { .function = profile_add_function(profile, &function) };
	struct profile_location head = { .kind = FRAME_MARKER, .line_count = 1 };
	uint32_t location = profile_add_location(profile, head, &line);

	return profile_add_stack(profile, &location, 1);
}

int profile_without_kernel(const struct profile *profile, struct profile **ret, struct error *err)
{
	scoped(profile_free) struct profile *copy = profile_new();
	scoped_value(profile_copier_done) struct profile_copier copier = { 0 };

	if (!copy)
		return error_no_memory(err);
	profile_copier_init(&copier, copy, profile);
	copier.keep_location = is_user_frame;

	int r = profile_copy_header(&copier, err);
	if (r < 0)
		return r;
	for (uint32_t id = 1; id <= profile_sample_count(profile); id++) {
		uint32_t stack = profile_sample(profile, id)->stack;
		bool all_kernel = stack && !profile_copy_stack(&copier, stack);

		copy_sample(&copier, id, all_kernel ? add_marker_stack(copy, "[kernel]") : 0);
	}
	if (copy->failed)
		return error_no_memory(err);
	*ret = take(copy);
	return 0;
}
