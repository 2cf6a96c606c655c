#include "runtime/jit/step.h"
#include "unwind/encoding_arm64.h"

enum {
	WORD = 8,
	PLAIN_TRAMPOLINE_BYTES = 5 * INSTRUCTION_BYTES,
};

bool jit_starts_with_frame(struct cursor instructions)
{
	return cursor_u32(&instructions) == A64_PUSH_FRAME_RECORD;
}

size_t jit_find_frameless(struct cursor instructions, uint32_t offsets[JIT_MAX_FRAMELESS])
{
	size_t count = 0;

	for (uint32_t at = 0; instructions.left >= INSTRUCTION_BYTES && count < JIT_MAX_FRAMELESS;
	     at += INSTRUCTION_BYTES)
		if (cursor_u32(&instructions) == A64_RET)
			offsets[count++] = at;
	return count;
}

/* The frame is a frame record and no more, or is not there. */
static struct frame_rule rule_for(bool has_record)
{
	struct frame_rule rule = { .cfa = { LOCATION_REGISTER, .base = REGISTER_SP,
		                            .offset = has_record ? 2 * WORD : 0 } };

	if (has_record) {
		frame_rule_add(&rule, REGISTER_FP, (struct location){ LOCATION_AT_CFA, .offset = -2 * WORD });
		frame_rule_add(&rule, REGISTER_PC, (struct location){ LOCATION_AT_CFA, .offset = -WORD });
	} else {
		frame_rule_add(&rule, REGISTER_PC,
		               (struct location){ LOCATION_REGISTER, .base = REGISTER_LINK });
	}
	return rule;
}

/* It pushes a record, calls the interpreter, pops and returns. It may sign its return address first. */
struct frame_rule jit_trampoline_rule(const struct frame_state *state, uint64_t offset, uint64_t size)
{
	uint64_t edge = size > PLAIN_TRAMPOLINE_BYTES ? 2 * INSTRUCTION_BYTES : INSTRUCTION_BYTES;

	return rule_for(!state->is_interrupted || (offset >= edge && size - offset > edge));
}

bool jit_find_edge_rule(const struct jit_code *code, uint64_t offset, struct frame_rule *ret)
{
	bool is_frameless = code->starts_with_frame && offset == 0;

	for (size_t i = 0; i < code->frameless_count; i++)
		is_frameless |= code->frameless[i] == offset;
	*ret = rule_for(!is_frameless);
	return is_frameless || (code->starts_with_frame && offset == INSTRUCTION_BYTES);
}
