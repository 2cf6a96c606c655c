/*
 * A frame has its return address at its very bottom, and the caller's frame pointer in the word below that.
 * A function that has no frame, or none yet, keeps the return address in the link register.
 */
#include "unwind/encoding_arm64.h"
#include "unwind/go_frame.h"

enum {
	WORD = sizeof(uint64_t),
	/* Before it injects a call, a signal handler saves the link register in this much of the stack. */
	INJECTED_BYTES = 16,
	C_CALL_BYTES = 16,

	/* Once the frame is there, two instructions set the frame pointer. One restores it before the last.
	 */
	FRAME_POINTER_SETUP_BYTES = 2 * INSTRUCTION_BYTES,
	FRAME_RELEASE_BYTES = INSTRUCTION_BYTES,
};

#define POP_LINK 0xf84107feU /* ldr x30, [sp], #16 */

const unsigned GO_CALLBACK_SAVED_SP_AT = 2 * WORD;

static struct location in_register(unsigned number)
{
	return (struct location){ LOCATION_REGISTER, .base = number };
}

static struct location at_cfa(int32_t offset)
{
	return (struct location){ LOCATION_AT_CFA, .offset = offset };
}

static bool frame_pointer_is_set(const struct go_frame *place)
{
	const struct go_run *run = &place->frame_size;

	return run->value > 0 &&
	       (!place->is_interrupted || (place->address - run->start >= FRAME_POINTER_SETUP_BYTES &&
	                                   run->end - place->address > FRAME_RELEASE_BYTES));
}

/* To jump to its argument, systemstack gives up its frame in a way that the table does not show. */
static int has_popped_frame(const struct go_frame *place)
{
	struct code_reader reader = { place->code };
	struct cursor code = code_reader_bytes(&reader, place->address - 2 * (uint64_t)INSTRUCTION_BYTES,
	                                       2 * (size_t)INSTRUCTION_BYTES);
	uint32_t first = cursor_u32(&code), second = cursor_u32(&code);

	return reader.error ?: second == POP_LINK || (first == POP_LINK && second != A64_RET);
}

/* Assembly that calls C makes more room below its frame. Gives the size that the prologue has made. */
static int find_own_size(const struct go_frame *place, int32_t *ret)
{
	struct go_run run = { .end = place->function.entry };
	int r = 0;

	for (int i = 0; r == 0 && i < 2 && run.value == 0; i++)
		r = go_function_frame_size(object_go_table(place->code->object), place->code->source,
		                           &place->function, run.end, &run);
	if (r == 0 && run.value > 0 && run.value < *ret)
		*ret = run.value;
	return r == -EAGAIN || r == -EIO ? r : 0;
}

/* At its last instruction, asyncPreempt has given up the injected bytes too. */
static void describe_injected(int32_t size, struct frame_rule *rule)
{
	rule->cfa.offset += INJECTED_BYTES;
	if (size < 0) {
		frame_rule_add(rule, REGISTER_PC, in_register(REGISTER_X27));
		frame_rule_add(rule, REGISTER_LINK, in_register(REGISTER_LINK));
		return;
	}
	frame_rule_add(rule, REGISTER_PC, size ? at_cfa(-rule->cfa.offset) : in_register(REGISTER_LINK));
	frame_rule_add(rule, REGISTER_LINK, at_cfa(-INJECTED_BYTES));
}

int go_frame_describe(const struct go_frame *place, enum go_role role, unsigned traits,
                      struct frame_rule *rule)
{
	int32_t size = place->frame_size.value;
	bool by_frame_pointer = role == GO_ROLE_MOVES_SP && frame_pointer_is_set(place);

	/* These have frames in C's manner, which differ between releases. */
	if (traits == SAVES_C_REGISTERS)
		return SITE_INFERRED;
	if (size < (traits & IS_INJECTED ? -INJECTED_BYTES : 0) || size > INT32_MAX - INJECTED_BYTES)
		return SITE_DAMAGED;
	if (role == GO_ROLE_MOVES_SP && !by_frame_pointer && !place->is_interrupted)
		return SITE_UNKNOWN;
	int r = role == GO_ROLE_SYSTEMSTACK && place->is_interrupted ? has_popped_frame(place) : 0;
	if (r < 0)
		return r;
	size = r ? 0 : size;

	int32_t own_size = size;
	r = place->function.is_special && size > 0 ? find_own_size(place, &own_size) : 0;
	if (r < 0)
		return r;
	rule->cfa = in_register(by_frame_pointer ? REGISTER_FP : REGISTER_SP);
	rule->cfa.offset = by_frame_pointer ? own_size + WORD : size;
	rule->is_signal_frame = traits & CALLER_WAS_INTERRUPTED;
	if (traits & IS_INJECTED)
		describe_injected(size, rule);
	else
		frame_rule_add(rule, REGISTER_PC, size ? at_cfa(-own_size) : in_register(REGISTER_LINK));
	if (frame_pointer_is_set(place))
		frame_rule_add(rule, REGISTER_FP,
		               at_cfa(-own_size - WORD - (traits & IS_INJECTED ? INJECTED_BYTES : 0)));
	if (traits & GROWS_STACK) /* its caller has no frame yet, and passes its own return address */
		frame_rule_add(rule, REGISTER_LINK, in_register(REGISTER_X3));
	return SITE_GO;
}

uint64_t go_frame_sp_before_c_call(const struct stack_copy *stack, uint64_t sp)
{
	uint64_t g, old_sp;

	return stack_read(stack, sp, &g) && stack_read(stack, sp + WORD, &old_sp) && !g &&
	                       old_sp == sp + C_CALL_BYTES
	               ? old_sp
	               : 0;
}
