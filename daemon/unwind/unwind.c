#include "unwind/unwind.h"

#include "unwind/go_step.h"
#include "unwind/site_cache.h"
#include "unwind/step.h"

/* The questions that are asked about an address, and cached apart. */
#define KEY_INTERRUPTED (UINT64_C(1) << 63)

/* What a step returns when it is not the last; otherwise it returns an `enum unwind_end`. */
enum {
	GO_ON = -1
};

struct unwinder {
	struct site_cache cache;
	struct frame_rule uncached_rule;
};

struct walk {
	struct unwinder *unwinder;
	const struct unwind_input *input;
	struct stack_copy stack;
	struct frame_state *state, *caller;
	struct go_walk go;
};

const char *unwind_end_text(enum unwind_end end)
{
	static const char *const texts[UNWIND_END_COUNT] = {
		[UNWIND_WHOLE] = "whole",
		[UNWIND_PENDING] = "file not read in time",
		[UNWIND_TOO_DEEP] = "too deep",
		[UNWIND_STACK_CUT] = "stack too large",
		[UNWIND_NO_RULE] = "no unwind data",
		[UNWIND_BAD_RULE] = "bad unwind data",
		[UNWIND_UNMAPPED] = "unmapped address",
		[UNWIND_UNREADABLE_FILE] = "unreadable file",
		[UNWIND_32_BIT] = "32-bit process",
		[UNWIND_NO_GOROUTINE] = "goroutine not copied",
	};

	return texts[end];
}

struct unwinder *unwinder_new(void)
{
	return calloc(1, sizeof(struct unwinder));
}

void unwinder_free(struct unwinder *unwinder)
{
	if (unwinder)
		site_cache_done(&unwinder->cache);
	free(unwinder);
}

static enum unwind_end end_for_error(int error)
{
	switch (error) {
	case -EAGAIN:
		return UNWIND_PENDING;
	case -EIO:
		return UNWIND_UNREADABLE_FILE;
	case -EFAULT:
		return UNWIND_STACK_CUT;
	case -EXDEV:
		return UNWIND_NO_GOROUTINE;
	case -ENODATA:
		return UNWIND_NO_RULE;
	default:
		return UNWIND_BAD_RULE;
	}
}

/* The site's rule is valid until the cache is next used. */
static int find_site(struct walk *walk, const struct code *code, struct site *ret)
{
	struct unwinder *unwinder = walk->unwinder;
	bool is_interrupted = walk->state->is_interrupted;
	uint64_t elf_address = walk->state->values[REGISTER_PC] - code->bias;
	struct site_key key = { code->object_id, elf_address ^ (is_interrupted ? KEY_INTERRUPTED : 0) };

	if (site_cache_get(&unwinder->cache, key, ret))
		return 0;
	int r = go_site_examine(code, elf_address, is_interrupted, &unwinder->uncached_rule, ret);
	if (r == -ENOENT)
		r = site_examine(code, elf_address, is_interrupted, &unwinder->uncached_rule, ret);
	if (r == 0)
		site_cache_put(&unwinder->cache, key, ret);
	return r;
}

static int step_in_object(struct walk *walk, const struct code *code, struct unwind_frame *frame)
{
	struct site site;

	int r = find_site(walk, code, &site);
	if (r < 0)
		return end_for_error(r);
	frame->function_start = site.function_start;
	if (walk->input->is_32_bit)
		return UNWIND_32_BIT;
	if (site.kind == SITE_GO) {
		r = go_step(&walk->go, code, &site, walk->state, walk->caller, frame);
		return r < 0 ? (int)end_for_error(r) : r == GO_STEP_WHOLE ? UNWIND_WHOLE : GO_ON;
	}
	if (site.kind != SITE_DESCRIBED)
		return site.kind == SITE_DAMAGED ? UNWIND_BAD_RULE : UNWIND_NO_RULE;
	if (site.rule->is_outermost)
		return UNWIND_WHOLE;
	r = step_by_rule(site.rule, walk->state, &walk->stack, walk->caller);
	return r < 0 ? (int)end_for_error(r) : GO_ON;
}

/* Adds the frame of the walk's state to the result, and works out its caller's state. */
static int step(struct walk *walk, struct unwind_result *result)
{
	const struct unwind_input *input = walk->input;
	uint64_t address = walk->state->values[REGISTER_PC] - !walk->state->is_interrupted;
	struct code code = input->find_code(input->context, address);

	if (code.kind == CODE_NONE && result->count > 0)
		return UNWIND_UNMAPPED;
	struct unwind_frame *frame = &result->frames[result->count++];
	*frame = (struct unwind_frame){ .runtime_address = address, .kind = code.kind, .owner = code.owner };

	switch (code.kind) {
	case CODE_OBJECT:
		return step_in_object(walk, &code, frame);
	case CODE_PENDING:
		return UNWIND_PENDING;
	case CODE_GENERATED:
		return UNWIND_NO_RULE;
	case CODE_UNREADABLE:
		return UNWIND_UNREADABLE_FILE;
	default:
		return UNWIND_UNMAPPED;
	}
}

void unwind_stack(struct unwinder *unwinder, const struct unwind_input *input, struct unwind_result *result)
{
	struct frame_state states[2] = { { .known = (1U << REGISTER_COUNT) - 1, .is_interrupted = true } };
	struct walk walk = { unwinder, input, { input->windows, input->window_count } };
	int end = GO_ON;

	walk.go = go_walk_start(input->go_thread, &walk.stack);
	memcpy(states[0].values, input->registers.values, sizeof(states[0].values));
	for (result->count = 0; end == GO_ON && result->count < UNWIND_MAX_FRAMES;) {
		walk.state = &states[result->count % 2];
		walk.caller = &states[(result->count + 1) % 2];
		end = step(&walk, result);
	}
	result->end = end == GO_ON ? UNWIND_TOO_DEEP : (enum unwind_end)end;
	go_walk_finish(&walk.go, result);
}
