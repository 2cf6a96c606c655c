#include "runtime/jit/step.h"

enum {
	WORD = 8,
	ENDBR_BYTES = 4,
	LONGEST_PLAIN_TRAMPOLINE = 11,
};

static bool has_at(struct cursor instructions, size_t offset, const char *bytes)
{
	return range_fits(offset, strlen(bytes), instructions.left) &&
	       memcmp(instructions.next + offset, bytes, strlen(bytes)) == 0;
}

bool jit_starts_with_frame(struct cursor instructions)
{
	return has_at(instructions, 0, "\x55\x48\x89\xe5") || has_at(instructions, 0, "\x55\x48\x8b\xec");
}

/*
 * After `pop %rbp` come `ret`, `vzeroupper` and `ret`, or a jump. The bytes may be parts of other
 * instructions, so only those count that end in `ret`: a thread that is about to run it has no frame.
 */
size_t jit_find_frameless(struct cursor instructions, uint32_t offsets[JIT_MAX_FRAMELESS])
{
	size_t count = 0;

	for (size_t at = 1; at < instructions.left && count + 2 <= JIT_MAX_FRAMELESS; at++) {
		if (instructions.next[at - 1] != 0x5d && instructions.next[at - 1] != 0xc9) /* or `leave` */
			continue;
		if (has_at(instructions, at, "\xc3")) {
			offsets[count++] = at;
		} else if (has_at(instructions, at, "\xc5\xf8\x77\xc3")) {
			offsets[count++] = at;
			offsets[count++] = at + 3;
		}
	}
	return count;
}

static struct frame_rule rule_with_words_pushed(int words, bool has_saved_frame_pointer)
{
	struct frame_rule rule = { .cfa = { LOCATION_REGISTER, .base = REGISTER_SP,
		                            .offset = (words + 1) * WORD } };

	frame_rule_add(&rule, REGISTER_PC, (struct location){ LOCATION_AT_CFA, .offset = -WORD });
	if (has_saved_frame_pointer)
		frame_rule_add(&rule, REGISTER_FP, (struct location){ LOCATION_AT_CFA, .offset = -2 * WORD });
	return rule;
}

/*
 * CPython's trampoline pushes one word, calls the interpreter, pops and returns. By the release, that word
 * is padding or the frame pointer, and `endbr64` may come first.
 */
struct frame_rule jit_trampoline_rule(const struct frame_state *state, uint64_t offset, uint64_t size)
{
	bool is_at_start = offset == 0 || (offset == ENDBR_BYTES && size > LONGEST_PLAIN_TRAMPOLINE);

	if (state->is_interrupted && (is_at_start || offset == size - 1))
		return rule_with_words_pushed(0, false);
	return rule_with_words_pushed(1, frame_state_knows(state, REGISTER_FP) &&
	                                         state->values[REGISTER_FP] == state->values[REGISTER_SP]);
}

bool jit_find_edge_rule(const struct jit_code *code, uint64_t offset, struct frame_rule *ret)
{
	bool is_frameless = code->starts_with_frame && offset == 0;

	for (size_t i = 0; i < code->frameless_count; i++)
		is_frameless |= code->frameless[i] == offset;
	*ret = rule_with_words_pushed(!is_frameless, false);
	return is_frameless || (code->starts_with_frame && offset == 1);
}
