#include "view/stripped.h"

#include <string.h>

#include "profile/merge.h"
#include "view/class_name.h"

int stripped_collect_builds(struct intern *builds, const struct profile *profile)
{
	for (uint32_t id = 1; id <= profile_mapping_count(profile); id++) {
		const char *build = profile_string(profile, profile_mapping(profile, id)->build_id);

		if (*build && !intern_add(builds, build, strlen(build)))
			return -ENOMEM;
	}
	return 0;
}

static bool is_on_both_sides(const struct profile *from, uint32_t mapping, const struct intern *other_side)
{
	const char *build = mapping ? profile_string(from, profile_mapping(from, mapping)->build_id) : "";

	return *build && intern_find(other_side, build, strlen(build));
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

static void rename_location(struct profile_copier *copier, uint32_t id, const struct intern *other_side)
{
	const struct profile *from = copier->from;
	const struct profile_location *location = profile_location(from, id);
	uint32_t function = location->line_count == 1 ? location->lines[0].function : 0;
	const char *name = function ? profile_string(from, profile_function(from, function)->name) : "";
	size_t object_length = stripped_object_length(name);

	if (!object_length || is_on_both_sides(from, location->mapping, other_side))
		return;

	struct profile_line line = { .function = add_merged_function(copier->to, name, object_length) };
	struct profile_location head = *location;
	head.mapping = profile_copy_mapping(copier, head.mapping);
	profile_copier_replace_location(copier, id, profile_add_location(copier->to, head, &line));
}

int stripped_merge_other_builds(const struct profile *profile, const struct intern *other_side,
                                struct profile **ret, struct error *err)
{
	scoped(profile_free) struct profile *renamed = profile_new();
	scoped_value(profile_copier_done) struct profile_copier copier = { 0 };

	if (!renamed)
		return error_no_memory(err);
	profile_copier_init(&copier, renamed, profile);

	int r = profile_copy_header(&copier, err);
	if (r < 0)
		return r;
	for (uint32_t id = 1; id <= profile_location_count(profile); id++)
		rename_location(&copier, id, other_side);
	profile_copy_samples(&copier);
	r = profile_check(renamed, err);
	if (r == 0)
		*ret = take(renamed);
	return r;
}
