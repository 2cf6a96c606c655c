#include "cli/view_options.h"

#include <ctype.h>

#include "base/parse.h"
#include "base/text.h"
#include "profile/merge.h"

void view_settings_done(struct view_settings *settings)
{
	frame_filter_done(&settings->filter);
}

int option_percent(const char *value, void *field, struct error *err)
{
	char *end;
	double percent = strtod(value, &end);

	if (!isdigit((unsigned char)*value) || (*end && !text_equal(end, "%")) || percent > 1e6)
		return error_set(err, -EINVAL, "'%s' is not a percentage; write it like 10%% or 0.5%%",
		                 value);
	*(double *)field = percent / 100;
	return 0;
}

static int option_pattern(const char *value, void *field, struct error *err)
{
	struct pattern **pattern = field;

	if (*pattern)
		return error_set(err, -EINVAL, "it is given twice; join the patterns with |");
	return pattern_compile(value, PATTERN_ANYWHERE, pattern, err);
}

static int option_limit(const char *value, void *field, struct error *err)
{
	uint64_t limit;
	int r = parse_number(value, 0, UINT32_MAX, &limit, err);

	if (r == 0)
		*(size_t *)field = limit ?: SIZE_MAX;
	return r;
}

static int option_order(const char *value, void *field, struct error *err)
{
	if (!text_equal(value, "self") && !text_equal(value, "total"))
		return error_set(err, -EINVAL, "'%s' is neither self nor total", value);
	*(enum ranking_order *)field = text_equal(value, "self") ? ORDER_SELF : ORDER_TOTAL;
	return 0;
}

#define FIELD(name) offsetof(struct view_settings, name)

const struct option view_options[] = {
	{ "by", 0, "WHAT", "function (default), line, class, file, object, or a label", option_text,
	  FIELD(by) },
	{ "sort", 0, "self|total", "The column that orders the table", option_order, FIELD(order) },
	{ "callers", 0, "FUNCTION", "Its callers and callees; a name or a pattern", option_text,
	  FIELD(callers) },
	{ "focus", 0, "PATTERN", "Keep only the samples with a matching frame", option_pattern,
	  FIELD(filter.focus) },
	{ "ignore", 0, "PATTERN", "Drop the samples with a matching frame", option_pattern,
	  FIELD(filter.ignore) },
	{ "hide", 0, "PATTERN", "Give matching frames' time to their callers", option_pattern,
	  FIELD(filter.hide) },
	{ "no-kernel", 0, NULL, "Give kernel time to the user frame above it", option_flag,
	  FIELD(no_kernel) },
	{ "sample-type", 0, "NAME", "The values to count, such as alloc_space", option_text,
	  FIELD(sample_type) },
	{ "limit", 'n', "ROWS", "How many rows to show; 0 for all", option_limit, FIELD(limit) },
	{ 0 },
};

int view_check_grouping(const struct view_settings *settings, const struct profile *profile,
                        struct error *err)
{
	scoped_value(buffer_done) struct buffer known = { 0 };
	scoped(free) bool *listed = calloc(profile_string_count(profile) + 1, sizeof(*listed));

	if (view_grouping(settings).by != BY_LABEL)
		return 0;
	if (!listed)
		return error_no_memory(err);
	for (uint32_t set = 1; set <= profile_label_set_count(profile); set++) {
		size_t count;

		for (const struct profile_label *label = profile_labels(profile, set, &count); count--;
		     label++) {
			const char *key = profile_string(profile, label->key);

			if (text_equal(key, settings->by))
				return 0;
			if (!listed[label->key])
				buffer_printf(&known, ", %s", key);
			listed[label->key] = true;
		}
	}
	return error_set(err, -ENOENT,
	                 "no sample has the label '%s'; --by takes function, line, class, file, object%s",
	                 settings->by, buffer_text(&known));
}

static void replace(struct profile **profile, struct profile *replacement)
{
	if (replacement) {
		profile_free(*profile);
		*profile = replacement;
	}
}

int view_narrow(const struct view_settings *settings, struct profile **profile, struct tally *ret_whole,
                struct error *err)
{
	struct profile *narrowed = NULL;
	struct measure measure;
	int r = measure_find(*profile, settings->sample_type, &measure, err);

	if (r < 0)
		return r;
	*ret_whole = measure_total(&measure, *profile);

	/* The patterns come first, so that --focus on a kernel function finds the user code behind it. */
	if (frame_filter_is_set(&settings->filter))
		r = filter_frames(*profile, &settings->filter, &narrowed, err);
	replace(profile, take(narrowed));
	if (r == 0 && settings->no_kernel)
		r = profile_without_kernel(*profile, &narrowed, err);
	replace(profile, take(narrowed));
	if (settings->sample_type)
		(*profile)->default_type = (*profile)->types[measure.type].type;
	return r;
}
