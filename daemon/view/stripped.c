#include "view/stripped.h"

#include <string.h>

#include "profile/merge.h"
#include "view/class_name.h"

struct renaming {
	struct profile_copier copier;
	const struct intern *other_side;
	uint32_t *copies; /* of the locations */
	ARRAY(uint32_t) frames;
};

static void renaming_done(struct renaming *renaming)
{
	profile_copier_done(&renaming->copier);
	free(renaming->copies);
	array_done(&renaming->frames);
}

int stripped_collect_builds(struct intern *builds, const struct profile *profile)
{
	for (uint32_t id = 1; id <= profile_mapping_count(profile); id++) {
		const char *build = profile_string(profile, profile_mapping(profile, id)->build_id);

		if (*build && !intern_add(builds, build, strlen(build)))
			return -ENOMEM;
	}
	return 0;
}

static bool is_on_both_sides(const struct renaming *renaming, uint32_t mapping)
{
	const struct profile *from = renaming->copier.from;
	const char *build = mapping ? profile_string(from, profile_mapping(from, mapping)->build_id) : "";

	return *build && intern_find(renaming->other_side, build, strlen(build));
}

/* A library's version is left out, as it is what two builds most often differ in. */
static uint32_t add_merged_function(struct profile *profile, const char *name, size_t object_length)
{
	const char *version = memmem(name, object_length, ".so.", 4);
	char merged[320];

	snprintf(merged, sizeof(merged), "%.*s (no symbols)",
	         (int)(version ? (size_t)(version + 3 - name) : object_length), name);
	return profile_add_function(
		profile, &(struct profile_function){ .name = profile_add_string(profile, merged) });
}

static uint32_t copy_location(struct renaming *renaming, uint32_t id)
{
	struct profile_copier *copier = &renaming->copier;
	const struct profile_location *location = profile_location(copier->from, id);
	uint32_t function = location->line_count == 1 ? location->lines[0].function : 0;
	const char *name =
		function ? profile_string(copier->from, profile_function(copier->from, function)->name) : "";
	size_t object_length = stripped_object_length(name);

	if (!object_length || is_on_both_sides(renaming, location->mapping))
		return profile_copy_location(copier, id);

	struct profile_line line = { .function = add_merged_function(copier->to, name, object_length) };
	struct profile_location head = *location;
	head.mapping = profile_copy_mapping(copier, head.mapping);
	return profile_add_location(copier->to, head, &line);
}

static int copy_sample(struct renaming *renaming, uint32_t id)
{
	struct profile_copier *copier = &renaming->copier;
	const struct profile_sample *sample = profile_sample(copier->from, id);
	size_t depth;
	const uint32_t *stack = profile_stack(copier->from, sample->stack, &depth);

	if (array_reserve(&renaming->frames, depth) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < depth; i++) {
		if (!renaming->copies[stack[i]])
			renaming->copies[stack[i]] = copy_location(renaming, stack[i]);
		renaming->frames.items[i] = renaming->copies[stack[i]];
	}

	struct profile_sample copy = { profile_add_stack(copier->to, renaming->frames.items, depth),
		                       profile_copy_labels(copier, sample->labels) };
	profile_add_sample(copier->to, copy, profile_values(copier->from, id));
	return 0;
}

int stripped_merge_other_builds(const struct profile *profile, const struct intern *other_side,
                                struct profile **ret, struct error *err)
{
	scoped(profile_free) struct profile *renamed = profile_new();
	scoped_value(renaming_done) struct renaming renaming = {
		.other_side = other_side,
		.copies = calloc(profile_location_count(profile) + 1, sizeof(uint32_t)),
	};

	if (!renamed || !renaming.copies)
		return error_no_memory(err);
	profile_copier_init(&renaming.copier, renamed, profile);

	int r = profile_copy_header(&renaming.copier, err);
	if (r < 0)
		return r;
	for (uint32_t sample = 1; sample <= profile_sample_count(profile); sample++)
		if (copy_sample(&renaming, sample) < 0)
			return error_no_memory(err);
	r = profile_check(renamed, err);
	if (r == 0)
		*ret = take(renamed);
	return r;
}
