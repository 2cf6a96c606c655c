#include "unit.h"

#include <inttypes.h>

#include "base/text.h"
#include "profile/sketch.h"

struct profile *sketch_cpu(const char *unit)
{
	struct profile *profile = profile_new();

	assert_non_null(profile);
	profile_add_type(profile, "samples", "count");
	profile_add_type(profile, "cpu", unit);
	profile->period_type = profile->types[1];
	return profile;
}

static uint32_t sketch_location(struct profile *profile, const char *frame)
{
	const char *in_kernel = text_after(frame, "k:");
	struct profile_mapping mapping = {
		.start = in_kernel ? 0xffffffff81000000 : 0x400000,
		.size = 0x1000,
		.path = profile_add_string(profile, in_kernel ? PROFILE_KERNEL_MAPPING : "/bin/app"),
	};
	struct profile_function function = { .name = profile_add_string(profile, in_kernel ?: frame) };
	struct profile_line line = { .function = profile_add_function(profile, &function) };
	struct profile_location head = { .offset = strlen(frame),
		                         .mapping = profile_add_mapping(profile, &mapping),
		                         .kind = in_kernel ? FRAME_KERNEL : FRAME_NATIVE,
		                         .line_count = 1 };

	return profile_add_location(profile, head, &line);
}

uint32_t sketch_stack(struct profile *profile, const char *frames)
{
	scoped(free) char *copy = strdup(frames);
	uint32_t locations[32];
	size_t first = COUNT_OF(locations);

	for (char *state, *frame = strtok_r(copy, ",", &state); frame && first;
	     frame = strtok_r(NULL, ",", &state))
		locations[--first] = sketch_location(profile, frame);
	return profile_add_stack(profile, locations + first, COUNT_OF(locations) - first);
}

void sketch_sample(struct profile *profile, const char *frames, uint32_t labels, int64_t count, int64_t time)
{
	profile_add_sample(profile, (struct profile_sample){ sketch_stack(profile, frames), labels },
	                   (int64_t[]){ count, time });
}

struct profile_label sketch_label(struct profile *profile, const char *key, const char *text, int64_t number)
{
	uint32_t key_id = profile_add_string(profile, key);

	return (struct profile_label){ .key = key_id,
		                       .text = profile_add_string(profile, text),
		                       .number = number };
}

static void describe_sample(const struct profile *profile, uint32_t id, struct buffer *out)
{
	size_t depth, count;
	const uint32_t *stack = profile_stack(profile, profile_sample(profile, id)->stack, &depth);
	const struct profile_label *labels =
		profile_labels(profile, profile_sample(profile, id)->labels, &count);

	while (depth--) {
		const struct profile_location *location = profile_location(profile, stack[depth]);

		buffer_append_text(out, location->kind == FRAME_KERNEL ? "k:" : "");
		if (location->line_count)
			buffer_append_text(
				out,
				profile_string(profile,
			                       profile_function(profile, location->lines[0].function)->name));
		else
			buffer_printf(out, "%#" PRIx64, location->offset);
		buffer_append_text(out, depth ? "," : "");
	}
	for (unsigned i = 0; i < profile->type_count; i++)
		buffer_printf(out, " %" PRId64, profile_values(profile, id)[i]);
	for (size_t i = 0; i < count; i++) {
		buffer_printf(out, " %s=%s", profile_string(profile, labels[i].key),
		              profile_string(profile, labels[i].text));
		if (!labels[i].text)
			buffer_printf(out, "%" PRId64 "%s", labels[i].number,
			              profile_string(profile, labels[i].unit));
	}
	buffer_append_text(out, "\n");
}

void assert_samples(const struct profile *profile, const char *expected)
{
	scoped_value(buffer_done) struct buffer text = { 0 };

	assert_int_equal(profile_check(profile, NULL), 0);
	for (uint32_t id = 1; id <= profile_sample_count(profile); id++)
		describe_sample(profile, id, &text);
	assert_string_equal(buffer_text(&text), expected);
}
