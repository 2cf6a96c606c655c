#include "pipeline/framing.h"

#include <limits.h>

#include "base/arith.h"
#include "base/text.h"

static struct frame *user_frame(struct names *names, const struct unwind_frame *frame)
{
	const struct mapping *mapping = frame->owner;
	char text[NAME_MAX + 3];

	if (frame->named)
		return frame->named;
	if (frame->kind == CODE_OBJECT)
		return names_native_frame(names, mapping->module, frame->runtime_address - mapping->bias,
		                          frame->function_start);
	if (frame->kind == CODE_GENERATED)
		return names_placeholder(names, FRAME_JIT, "[generated code]");
	if (!mapping || !mapping->file)
		return names_placeholder(names, FRAME_MARKER, "[unknown]");
	snprintf(text, sizeof(text), mapping->file->path[0] == '[' ? "%s" : "[%s]",
	         path_base_name(mapping->file->path));
	return names_placeholder(names, FRAME_MARKER, text);
}

struct frame *truncation_marker(struct names *names, enum unwind_end end)
{
	char text[128];

	snprintf(text, sizeof(text), PROFILE_TRUNCATED_PREFIX "%s]", unwind_end_text(end));
	return names_placeholder(names, FRAME_MARKER, text);
}

size_t frames_of_sample(struct names *names, const struct sample *sample, const struct unwind_result *unwound,
                        struct placed_frame frames[MAX_STACK_FRAMES])
{
	size_t count = 0;

	for (size_t i = 0; i < min(sample->kernel_frame_count, (size_t)MAX_KERNEL_STACK_FRAMES); i++)
		frames[count++] = (struct placed_frame){ names_kernel_frame(names, sample->kernel_frames[i] -
			                                                                   (i > 0)) };
	for (const struct unwind_frame *frame = unwound->frames; frame < unwound->frames + unwound->count;
	     frame++) {
		const struct mapping *mapping = frame->owner;

		frames[count++] =
			(struct placed_frame){ user_frame(names, frame), mapping ? mapping->bias : 0 };
	}
	if (!unwound->count && (sample->has_user_stack || !count))
		frames[count++] = (struct placed_frame){ names_placeholder(
			names, FRAME_MARKER, sample->has_user_stack ? "[unknown]" : "[kernel]") };
	if (unwound->end != UNWIND_WHOLE)
		frames[count++] = (struct placed_frame){ truncation_marker(names, unwound->end) };
	for (size_t i = 0; i < count; i++)
		if (!frames[i].frame)
			return 0;
	return count;
}
