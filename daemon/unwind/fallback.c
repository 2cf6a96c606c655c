#include "unwind/fallback.h"

#include "unwind/idioms.h"
#include "unwind/infer.h"
#include "unwind/step.h"

enum {
	MAX_SCANNED_WORDS = 64,
	MAX_TRIED_CALLS = 3,
	MAX_FUNCTION_BYTES = 64 * KIB,
};

static int check_return_address(struct walk *walk)
{
	uint64_t address = walk->caller->values[REGISTER_PC];
	struct code code = walk->input->find_code(walk->input->context, address - 1);
	struct site site;

	if (code.kind == CODE_NONE)
		return UNWIND_NO_RULE;
	if (code.kind == CODE_PENDING)
		return UNWIND_PENDING;
	if (code.kind != CODE_OBJECT) /* its bytes cannot be seen */
		return WALK_ON;
	int r = walk_find_site(walk, &code, SITE_CALLED_BEFORE, address, &site);
	if (r < 0)
		return (int)walk_end_for_error(r);
	return site.kind == SITE_AFTER_CALL ? WALK_ON : UNWIND_NO_RULE;
}

int fallback_by_inferred_rule(struct walk *walk, const struct frame_rule *rule)
{
	int r = step_by_rule(rule, walk->state, &walk->stack, walk->caller);

	if (r < 0)
		return r == -EFAULT ? UNWIND_STACK_CUT : UNWIND_NO_RULE;
	return check_return_address(walk);
}

int fallback_by_frame_pointer(struct walk *walk)
{
	uint64_t fp = walk->state->values[REGISTER_FP];
	uint64_t sp = walk->state->values[REGISTER_SP];

	if (walk->input->is_32_bit || fp < sp || fp % sizeof(uint64_t) || !stack_window_at(&walk->stack, fp))
		return UNWIND_NO_RULE;
	return fallback_by_inferred_rule(walk, &FRAME_POINTER_RULE);
}

/* Gives the start of the function in `code` that was called from before a return address, or 0. */
static int find_callee(struct walk *walk, const struct code *code, uint64_t return_address, uint64_t *ret)
{
	struct site site;

	*ret = 0;
	if (!object_code_segment(code->object, return_address - 1 - code->bias))
		return 0;
	int r = walk_find_site(walk, code, SITE_CALLED_BEFORE, return_address, &site);
	if (r == 0)
		*ret = site.function_start;
	return r;
}

/* Refuses a frame pointer that is plainly a caller's, as the step would leave that caller out. */
static int step_by_own_frame_pointer(struct walk *walk)
{
	int end = fallback_by_frame_pointer(walk);

	if (end != WALK_ON)
		return end;
	uint64_t return_address = walk->caller->values[REGISTER_PC];
	struct code code = walk->input->find_code(walk->input->context, return_address - 1);
	struct site callee = { 0 };
	uint64_t start = 0;
	int r = code.kind == CODE_OBJECT ? find_callee(walk, &code, return_address, &start) : 0;
	if (r == 0 && start)
		r = walk_find_site(walk, &code, SITE_FUNCTION_OF, start + code.bias, &callee);
	if (r < 0)
		return (int)walk_end_for_error(r);
	/* A function that has unwind data is not the one that we are in. */
	return callee.function_start ? UNWIND_NO_RULE : WALK_ON;
}

static int step_by_call_target(struct walk *walk, const struct code *code, uint64_t words,
                               uint64_t *ret_function_start)
{
	uint64_t address = walk->state->values[REGISTER_PC] - !walk->state->is_interrupted - code->bias;
	uint64_t slot = walk->state->values[REGISTER_SP];
	struct metered_code metered;
	struct code_reader reader = { &metered.code };
	unsigned tried = 0;

	if (walk_meter_code(walk, code, &metered) < 0)
		return UNWIND_TOO_COSTLY;

	for (; words && tried < MAX_TRIED_CALLS; words--, slot += sizeof(slot)) {
		struct frame_rule rule;
		uint64_t word, start;

		if (!stack_read(&walk->stack, slot, &word))
			break;
		int r = find_callee(walk, code, word, &start);
		if (r < 0)
			return (int)walk_end_for_error(r);
		if (!start || address - start > MAX_FUNCTION_BYTES)
			continue;

		tried++;
		bool reaches =
			infer_from_start(&walk->unwinder->examiner.explorer, &reader, start, address, &rule);
		if (reader.error)
			return (int)walk_end_for_error(reader.error);
		if (reaches && step_by_rule(&rule, walk->state, &walk->stack, walk->caller) == 0 &&
		    walk->caller->values[REGISTER_SP] == slot + sizeof(slot)) {
			*ret_function_start = start;
			return WALK_ON;
		}
	}
	return UNWIND_NO_RULE;
}

int fallback_by_search(struct walk *walk, const struct code *code, uint64_t *function_start)
{
	int by_frame_pointer = step_by_own_frame_pointer(walk);
	struct frame_state caller = *walk->caller;
	uint64_t words = MAX_SCANNED_WORDS;

	if (by_frame_pointer == WALK_ON)
		words = min(words, (walk->state->values[REGISTER_FP] - walk->state->values[REGISTER_SP]) /
		                           sizeof(uint64_t));
	int end = step_by_call_target(walk, code, words, function_start);
	if (end != UNWIND_NO_RULE)
		return end;
	*walk->caller = caller;
	return by_frame_pointer;
}
