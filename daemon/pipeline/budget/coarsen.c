#include "pipeline/budget/coarsen.h"

#include "base/arith.h"

enum {
	SHORT_STACK_FRAMES = 16
};

static size_t coarse_user_depth(enum pressure_level level)
{
	static const size_t depths[PRESSURE_LEVEL_COUNT] = {
		[PRESSURE_NONE] = UNWIND_MAX_FRAMES,
		[PRESSURE_CACHES] = UNWIND_MAX_FRAMES,
		[PRESSURE_DETAIL] = SHORT_STACK_FRAMES,
		[PRESSURE_STACKS] = 1,
	};

	return depths[level];
}

size_t coarse_depth(enum pressure_level level, const struct placed_frame *frames, size_t count)
{
	size_t kernel_count = 0;

	if (level < PRESSURE_DETAIL)
		return count;
	if (level > PRESSURE_DETAIL)
		return min(count, coarse_user_depth(level));
	while (kernel_count < count && frames[kernel_count].frame->kind == FRAME_KERNEL)
		kernel_count++;
	return min(count, kernel_count + coarse_user_depth(level));
}

/* A source may go by the callers, as to tell a lock from a condition variable. */
void coarsen_unwound(enum pressure_level level, const struct sample *sample, struct unwind_result *result)
{
	size_t depth = max(coarse_user_depth(level), (size_t)(sample->source_types ? SHORT_STACK_FRAMES : 0));

	if (result->count > depth) {
		result->count = depth;
		result->end = UNWIND_NO_MEMORY;
	}
}

void coarsen_key(enum pressure_level level, struct sample_key *key)
{
	if (level < PRESSURE_DETAIL)
		return;
	key->time_ns = 0;
	key->tid = key->go_labels = 0;
	key->lacks_pid = level == PRESSURE_FULL;
	memset(key->thread_name, 0, sizeof(key->thread_name));
}
