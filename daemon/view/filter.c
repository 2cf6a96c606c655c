#include "view/filter.h"

#include <inttypes.h>

#include "base/arith.h"
#include "profile/merge.h"
#include "view/measure.h"

enum match {
	MATCH_KNOWN = 1,
	MATCH_FOCUS = 2,
	MATCH_IGNORE = 4,
	MATCH_HIDE = 8,
};

struct filtering {
	const struct frame_filter *filter;
	struct profile_copier copier;
	uint8_t *strings;   /* enum match, by ID */
	uint8_t *locations; /* likewise */
	uint32_t *copies;   /* of the locations, without their hidden lines; 0 if nothing is left */
	ARRAY(uint32_t) frames;
	ARRAY(struct profile_line) lines;
};

void frame_filter_done(struct frame_filter *filter)
{
	pattern_free(filter->focus);
	pattern_free(filter->ignore);
	pattern_free(filter->hide);
}

static void filtering_done(struct filtering *filtering)
{
	profile_copier_done(&filtering->copier);
	free(filtering->strings);
	free(filtering->locations);
	free(filtering->copies);
	array_done(&filtering->frames);
	array_done(&filtering->lines);
}

/* Returns enum match, or a negative errno. */
static int match_string(struct filtering *filtering, uint32_t id, struct error *err)
{
	const struct frame_filter *filter = filtering->filter;
	struct pattern *const patterns[] = { filter->focus, filter->ignore, filter->hide };
	const enum match bits[] = { MATCH_FOCUS, MATCH_IGNORE, MATCH_HIDE };

	if (filtering->strings[id])
		return filtering->strings[id];
	filtering->strings[id] = MATCH_KNOWN;
	for (size_t i = 0; id && i < COUNT_OF(patterns); i++) {
		int r = patterns[i]
		                ? pattern_match(patterns[i], profile_string(filtering->copier.from, id), err)
		                : 0;

		if (r < 0)
			return r;
		filtering->strings[id] |= r ? bits[i] : 0;
	}
	return filtering->strings[id];
}

static int match_line(struct filtering *filtering, const struct profile_line *line, struct error *err)
{
	if (!line->function)
		return 0;

	const struct profile_function *function = profile_function(filtering->copier.from, line->function);
	int name = match_string(filtering, function->name, err);
	int file = name < 0 ? name : match_string(filtering, function->file, err);
	return file < 0 ? file : name | file;
}

static int match_location(struct filtering *filtering, uint32_t id, struct error *err)
{
	const struct profile_location *location = profile_location(filtering->copier.from, id);
	const struct profile_mapping *mapping = profile_mapping(filtering->copier.from, location->mapping);
	int object = match_string(filtering, mapping ? mapping->path : 0, err), all = object;

	if (object < 0)
		return object;
	filtering->lines.count = 0;
	for (size_t i = 0; i < location->line_count; i++) {
		struct profile_line line = location->lines[i];
		int match = match_line(filtering, &line, err);

		if (match < 0)
			return match;
		all |= match;
		if ((match | object) & MATCH_HIDE)
			continue;
		line.function = profile_copy_function(&filtering->copier, line.function);
		if (array_push(&filtering->lines, line) < 0)
			return error_no_memory(err);
	}

	if (filtering->lines.count || !(all & MATCH_HIDE)) {
		struct profile_location head = *location;

		head.mapping = profile_copy_mapping(&filtering->copier, head.mapping);
		head.line_count = filtering->lines.count;
		filtering->copies[id] =
			profile_add_location(filtering->copier.to, head, filtering->lines.items);
	}
	filtering->locations[id] = all;
	return all;
}

static int filter_sample(struct filtering *filtering, uint32_t id, struct error *err)
{
	const struct profile *from = filtering->copier.from;
	const struct profile_sample *sample = profile_sample(from, id);
	size_t depth;
	const uint32_t *stack = profile_stack(from, sample->stack, &depth);
	int all = 0;

	filtering->frames.count = 0;
	for (size_t i = 0; i < depth; i++) {
		int match = filtering->locations[stack[i]] ?: match_location(filtering, stack[i], err);

		if (match < 0)
			return match;
		all |= match;
		if (filtering->copies[stack[i]] &&
		    array_push(&filtering->frames, filtering->copies[stack[i]]) < 0)
			return error_no_memory(err);
	}
	if ((filtering->filter->focus && !(all & MATCH_FOCUS)) || (all & MATCH_IGNORE) ||
	    (depth && !filtering->frames.count))
		return 0;

	struct profile_sample copy = {
		.stack = profile_add_stack(filtering->copier.to, filtering->frames.items,
		                           filtering->frames.count),
		.labels = profile_copy_labels(&filtering->copier, sample->labels),
	};
	profile_add_sample(filtering->copier.to, copy, profile_values(from, id));
	return 0;
}

int filter_frames(const struct profile *profile, const struct frame_filter *filter, struct profile **ret,
                  struct error *err)
{
	scoped(profile_free) struct profile *filtered = profile_new();
	scoped_value(filtering_done) struct filtering filtering = {
		.filter = filter,
		.strings = calloc(profile_string_count(profile) + 1, sizeof(uint8_t)),
		.locations = calloc(profile_location_count(profile) + 1, sizeof(uint8_t)),
		.copies = calloc(profile_location_count(profile) + 1, sizeof(uint32_t)),
	};

	if (!filtered || !filtering.strings || !filtering.locations || !filtering.copies)
		return error_no_memory(err);
	profile_copier_init(&filtering.copier, filtered, profile);

	int r = profile_copy_header(&filtering.copier, err);
	for (uint32_t sample = 1; r == 0 && sample <= profile_sample_count(profile); sample++)
		r = filter_sample(&filtering, sample, err);
	if (r == 0)
		r = profile_check(filtered, err);
	if (r < 0)
		return r;

	/* A second copy leaves behind the frames that only dropped samples had. */
	return profile_merge((const struct profile *[]){ filtered }, 1, ret, err);
}

static const struct profile_label *sample_label(const struct profile *profile, uint32_t sample,
                                                const char *key)
{
	uint32_t id = profile_find_string(profile, key);

	return id ? profile_find_label(profile, profile_sample(profile, sample)->labels, id) : NULL;
}

bool sample_time(const struct profile *profile, uint32_t sample, int64_t *ret_ns)
{
	const struct profile_label *label = sample_label(profile, sample, TIMESTAMP_LABEL);

	*ret_ns = label ? label->number : 0;
	return label && !label->text;
}

static bool labels_are_accepted(const struct profile *profile, uint32_t sample,
                                const struct selection *selection)
{
	array_each(matcher, &selection->matchers) {
		const struct profile_label *label = sample_label(profile, sample, matcher->key);
		char number[24] = "";

		if (label && !label->text)
			snprintf(number, sizeof(number), "%" PRId64, label->number);
		if (!matcher_accepts(matcher,
		                     label && label->text ? profile_string(profile, label->text) : number))
			return false;
	}
	return true;
}

static void narrow_time(struct profile *profile, const struct selection *selection)
{
	int64_t end_ns = saturating_add(profile->time_ns, profile->duration_ns);

	if (selection->to_ns)
		end_ns = min(end_ns, selection->to_ns);
	profile->time_ns = max(profile->time_ns, selection->from_ns);
	profile->duration_ns = end_ns > profile->time_ns ? end_ns - profile->time_ns : 0;
}

int filter_samples(const struct profile *profile, const struct selection *selection, struct profile **ret,
                   struct error *err)
{
	scoped(profile_free) struct profile *filtered = profile_new();
	scoped_value(profile_copier_done) struct profile_copier copier = { 0 };
	bool has_range = selection->from_ns || selection->to_ns;

	if (!filtered)
		return error_no_memory(err);
	profile_copier_init(&copier, filtered, profile);

	int r = profile_copy_header(&copier, err);
	if (r < 0)
		return r;
	for (uint32_t sample = 1; sample <= profile_sample_count(profile); sample++) {
		int64_t time_ns = 0;

		if (has_range && !sample_time(profile, sample, &time_ns))
			return error_set(
				err, -ENODATA,
				"its samples have no times for --from and --to; record with --timeline");
		if (time_ns >= selection->from_ns && (!selection->to_ns || time_ns < selection->to_ns) &&
		    labels_are_accepted(profile, sample, selection))
			profile_copy_sample(&copier, sample);
	}
	narrow_time(filtered, selection);
	r = profile_check(filtered, err);
	if (r == 0)
		*ret = take(filtered);
	return r;
}
