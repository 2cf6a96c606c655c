#include "pipeline/audit.h"

static bool has_name(const struct frame *frame)
{
	return frame->line_count &&
	       (frame->kind == FRAME_NATIVE || frame->kind == FRAME_KERNEL || frame->language);
}

/* The innermost user frame, or the leaf of a stack that is all kernel. */
static const struct frame *telling_frame(struct frame *const *frames, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (frames[i]->kind != FRAME_KERNEL)
			return frames[i];
	return frames[0];
}

static struct binary_quality *binary_of(struct quality *quality, const struct frame *frame)
{
	const struct name_cache *cache = frame->cache;
	const char *path = cache->module                 ? cache->module->file->path
	                   : frame->kind == FRAME_KERNEL ? PROFILE_KERNEL_MAPPING
	                                                 : frame->language ?: frame->lines[0].name;
	struct binary_quality *binary = quality_of(quality, path);

	if (!binary)
		return NULL;
	if (cache->detail > binary->detail)
		binary->detail = cache->detail;
	if (cache->problem && !binary->problem)
		binary->problem = quality_keep_text(quality, cache->problem);
	if (cache->module && !binary->build_id)
		binary->build_id = quality_keep_text(quality, object_build_id(cache->module->object));
	return binary;
}

static void audit_binaries(struct quality *quality, struct frame *const *frames, size_t count,
                           enum unwind_end end, uint64_t samples)
{
	struct binary_quality *binary = NULL;

	quality->stack_serial++;
	for (size_t i = 0; i < count - (end != UNWIND_WHOLE); i++) {
		if (!i || frames[i]->cache != frames[i - 1]->cache || !frames[i]->cache->module)
			binary = binary_of(quality, frames[i]);
		if (!binary)
			return;
		binary->frames += samples;
		binary->unnamed_frames += has_name(frames[i]) ? 0 : samples;
		binary->stacks += binary->last_stack == quality->stack_serial ? 0 : samples;
		binary->last_stack = quality->stack_serial;
	}
	if (binary && end != UNWIND_WHOLE)
		binary->cut[end] += samples;
}

void audit_sample(const struct interval *interval, size_t index, struct kept_counts *counts,
                  struct quality *quality)
{
	const struct sample_key *key = interval_key(interval, index);
	uint64_t samples = interval->tallies.items[index].count;
	size_t count;
	struct frame *const *frames = interval_stack(interval, key->stack, &count);

	counts->kept += samples;
	counts->whole += key->end == UNWIND_WHOLE ? samples : 0;
	counts->too_deep += key->end == UNWIND_TOO_DEEP ? samples : 0;
	counts->named += has_name(telling_frame(frames, count)) ? samples : 0;
	if (quality)
		audit_binaries(quality, frames, count, key->end, samples);
}
