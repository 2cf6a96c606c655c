#include "runtime/python/weave.h"

#include <string.h>

#include "base/arith.h"

enum {
	FIRST_MINOR_WITH_TRAMPOLINES = 12,
	NO_HOST = UINT16_MAX,
};

/* A run's host is the index of the native frame that it replaces, or their count if it lies beyond them. */
struct weaving {
	const struct python_image *image;
	const struct python_stack *stack;
	struct unwind_result *result;
	uint16_t hosts[PYTHON_MAX_FRAMES + 1]; /* by Python frame */
};

static bool is_in_interpreter(const struct python_image *image, const struct unwind_frame *frame)
{
	return frame->kind == CODE_OBJECT &&
	       object_code_segment(image->object, frame->runtime_address - image->bias);
}

static bool is_eval(const struct python_image *image, const struct unwind_frame *frame)
{
	for (size_t i = 0; i < PYTHON_MAX_EVAL_PARTS && image->build->eval_parts[i]; i++)
		if (frame->function_start == image->build->eval_parts[i])
			return is_in_interpreter(image, frame);
	return false;
}

/* These two return the count of the native frames if there is none from `from` on. */
static size_t next_eval(const struct weaving *weaving, size_t from)
{
	while (from < weaving->result->count && !is_eval(weaving->image, &weaving->result->frames[from]))
		from++;
	return min(from, weaving->result->count);
}

static size_t frame_holding(const struct weaving *weaving, size_t from, uint64_t address)
{
	const struct unwind_frame *frames = weaving->result->frames;

	for (size_t i = from; i + 1 < weaving->result->count; i++)
		if (frames[i].stack_pointer <= address && address < frames[i + 1].stack_pointer)
			return i;
	return weaving->result->count;
}

/*
 * Before 3.11 there are no anchors, and each native frame runs one Python frame. One too many means that
 * the innermost has not yet linked its frame, or has just unlinked it.
 */
static size_t first_host_to_try(const struct weaving *weaving)
{
	const struct unwind_result *result = weaving->result;
	size_t count = 0;

	if (weaving->image->build->layout.minor > 10 || !weaving->stack->is_whole ||
	    result->end != UNWIND_WHOLE)
		return 0;
	for (size_t i = 0; i < result->count; i++)
		count += is_eval(weaving->image, &result->frames[i]);
	return count == weaving->stack->count + 1 ? next_eval(weaving, 0) + 1 : 0;
}

static void choose_hosts(struct weaving *weaving)
{
	const struct python_stack *stack = weaving->stack;
	size_t beyond = weaving->result->count, from = first_host_to_try(weaving), previous = NO_HOST;

	for (size_t first = 0, last = 0; last < stack->count; last++) {
		const struct python_frame *frame = &stack->frames[last];

		if (!frame->ends_run && last + 1 < stack->count)
			continue;
		size_t host = frame->anchor ? frame_holding(weaving, from, frame->anchor) : beyond;
		if (host == beyond)
			host = next_eval(weaving, from);
		/* A generator that passes on an exception is linked in with no native frame of its own. */
		if (host == beyond && weaving->result->end == UNWIND_WHOLE)
			host = previous;
		while (first <= last)
			weaving->hosts[first++] = host;
		previous = host;
		from = host == NO_HOST ? from : host + 1;
	}
}

/* With `-X perf`, generated code calls the loop for each Python frame, only to lend it a name. */
static bool is_trampoline(const struct weaving *weaving, size_t index)
{
	return weaving->image->build->layout.minor >= FIRST_MINOR_WITH_TRAMPOLINES &&
	       index < weaving->result->count && weaving->result->frames[index].kind == CODE_GENERATED;
}

static void put(struct unwind_result *woven, struct unwind_frame frame)
{
	if (woven->count < UNWIND_MAX_FRAMES)
		woven->frames[woven->count++] = frame;
	else
		woven->end = UNWIND_TOO_DEEP;
}

void python_weave(const struct python_image *image, const struct python_stack *stack,
                  struct unwind_result *result)
{
	struct weaving weaving;
	struct unwind_result woven;
	size_t next = 0;

	/* Both are large, and are filled only as far as they are used. */
	weaving.image = image;
	weaving.stack = stack;
	weaving.result = result;
	woven.count = 0;
	woven.end = result->end;
	choose_hosts(&weaving);

	while (next < stack->count && weaving.hosts[next] == NO_HOST)
		next++;
	for (size_t i = 0; i <= result->count; i++) {
		bool is_host = next < stack->count && weaving.hosts[next] == i;

		/* The step from code of Python's JIT passes over the loop's frame, and so holds its anchor.
		 */
		if (i < result->count && !(is_host && is_in_interpreter(image, &result->frames[i])))
			put(&woven, result->frames[i]);
		for (; next < stack->count && weaving.hosts[next] == i; next++)
			put(&woven, (struct unwind_frame){ .named = stack->frames[next].named });
		i += is_host && is_trampoline(&weaving, i + 1);
	}
	memcpy(result->frames, woven.frames, woven.count * sizeof(*woven.frames));
	result->count = woven.count;
	result->end = woven.end;
}
