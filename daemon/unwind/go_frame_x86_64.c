#include <stddef.h>
#include <ucontext.h>

#include "base/arith.h"
#include "unwind/go_frame.h"

enum {
	WORD = sizeof(uint64_t),
	HOST_FRAME_BYTES = 6 * WORD,
	C_STACK_ALIGNMENT = 16,

	/* The instructions that set up and take down a frame pointer. */
	MAX_PROLOGUE_BYTES = 16,
	FRAME_POINTER_SETUP_BYTES = 10,
	FRAME_RELEASE_BYTES = 4,
};

const unsigned GO_CALLBACK_SAVED_SP_AT = 0;

static void add_saved(struct frame_rule *rule, unsigned target, int32_t offset)
{
	frame_rule_add(rule, target, (struct location){ .kind = LOCATION_AT_CFA, .offset = offset });
}

static void set_cfa(struct frame_rule *rule, unsigned base, int32_t offset)
{
	rule->cfa = (struct location){ .kind = LOCATION_REGISTER, .base = base, .offset = offset };
}

/* The stack pointer is at the ucontext_t that the kernel saved. */
static void describe_signal_return(struct frame_rule *rule)
{
	static const uint8_t slots[REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};

	set_cfa(rule, REGISTER_SP, offsetof(ucontext_t, uc_mcontext.gregs));
	rule->is_signal_frame = true;
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		add_saved(rule, number, slots[number] * WORD);
}

static bool frame_pointer_is_set(const struct go_frame *place)
{
	const struct go_run *run = &place->frame_size;

	if (!place->is_interrupted)
		return run->value >= WORD;
	bool in_prologue = run->start - place->function.entry < MAX_PROLOGUE_BYTES &&
	                   place->address - run->start < FRAME_POINTER_SETUP_BYTES;
	return run->value > WORD && !in_prologue && run->end - place->address > FRAME_RELEASE_BYTES;
}

/* Go has no callee-saved registers but the frame pointer, which tops every frame. */
int go_frame_describe(const struct go_frame *place, enum go_role role, unsigned traits,
                      struct frame_rule *rule)
{
	static const uint8_t host_registers[] = { REGISTER_R15, REGISTER_R14, REGISTER_R13, REGISTER_R12,
		                                  REGISTER_RBX };
	int32_t size = place->frame_size.value;

	if (traits & RETURNS_FROM_SIGNAL) {
		describe_signal_return(rule);
		return SITE_GO;
	}
	if (size == -WORD) { /* around vfork, the return address is popped into a register */
		set_cfa(rule, REGISTER_SP, 0);
		frame_rule_add(rule, REGISTER_PC,
		               (struct location){ .kind = LOCATION_REGISTER, .base = REGISTER_R12 });
		return SITE_GO;
	}
	if (size < 0 || size > INT32_MAX - WORD)
		return SITE_DAMAGED;

	if (role == GO_ROLE_MOVES_SP && frame_pointer_is_set(place))
		set_cfa(rule, REGISTER_FP, 2 * WORD);
	else if (role != GO_ROLE_MOVES_SP || place->is_interrupted)
		set_cfa(rule, REGISTER_SP, size + WORD);
	else
		return SITE_UNKNOWN;
	rule->is_signal_frame = traits & CALLER_WAS_INTERRUPTED;
	add_saved(rule, REGISTER_PC, -WORD);
	if (size > 0)
		add_saved(rule, REGISTER_FP, -2 * WORD);
	if ((traits & SAVES_C_REGISTERS) && size >= HOST_FRAME_BYTES)
		for (int i = 0; i < (int)COUNT_OF(host_registers); i++)
			add_saved(rule, host_registers[i], -(3 + i) * WORD);
	return SITE_GO;
}

/* It aligns the stack, and where the two words lie depends on the release. */
uint64_t go_frame_sp_before_c_call(const struct stack_copy *stack, uint64_t sp)
{
	static const struct {
		uint8_t frame_bytes, saved_at;
	} layouts[] = { { 16, 0 }, { 64, 40 } };

	for (size_t i = 0; i < COUNT_OF(layouts); i++) {
		uint64_t at = sp + layouts[i].saved_at, old_sp, g;

		if (stack_read(stack, at, &old_sp) && stack_read(stack, at + WORD, &g) && !g &&
		    align_down(old_sp - layouts[i].frame_bytes, C_STACK_ALIGNMENT) == sp)
			return old_sp;
	}
	return 0;
}
