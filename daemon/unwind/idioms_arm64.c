#include "unwind/encoding_arm64.h"
#include "unwind/idioms.h"

enum {
	WORD = sizeof(uint64_t),
	MAX_ENTRY_BYTES = 96,
	MAX_CLONE_TEST_BYTES = 12,
	MAX_THREAD_ENTRY_BYTES = 48,
	PLT_HEAD_JUMP_AT = 16,
	/* In the kernel's frame for a signal: past the siginfo_t, uc_mcontext.regs. sp and pc follow them. */
	SIGNAL_REGISTERS_AT = 128 + 184,
};

#define CLEAR_FP 0xd280001dU           /* mov x29, #0 */
#define SP_TO_X0 0x910003e0U           /* mov x0, sp */
#define SIGRETURN_TO_X8 0xd2801168U    /* mov x8, #139 */
#define CLONE_TO_X8 0xd2801b88U        /* mov x8, #220 */
#define CLONE3_TO_X8 0xd2803668U       /* mov x8, #435 */
#define COMPARE_X0_WITH_ZR 0xeb1f001fU /* cmp x0, xzr */
#define COMPARE_X0_WITH_0 0xf100001fU  /* cmp x0, #0 */
#define SAVE_FOR_RESOLVER 0xa9b327e8U  /* stp x8, x9, [sp, #-208]! */
#define PUSH_X16_AND_LINK 0xa9bf7bf0U  /* stp x16, x30, [sp, #-16]! */

/* The CFA is only the least that the caller's stack pointer can be. */
const struct frame_rule FRAME_POINTER_RULE = {
	.cfa = { LOCATION_REGISTER, .base = REGISTER_FP, .offset = 2 * WORD },
	.count = 12,
	.saved = {
		{ LOCATION_AT_CFA, REGISTER_FP, .offset = -2 * WORD },
		{ LOCATION_AT_CFA, REGISTER_PC, .offset = -WORD },
		{ LOCATION_UNDEFINED, REGISTER_X19 },
		{ LOCATION_UNDEFINED, REGISTER_X19 + 1 },
		{ LOCATION_UNDEFINED, REGISTER_X19 + 2 },
		{ LOCATION_UNDEFINED, REGISTER_X19 + 3 },
		{ LOCATION_UNDEFINED, REGISTER_X19 + 4 },
		{ LOCATION_UNDEFINED, REGISTER_X19 + 5 },
		{ LOCATION_UNDEFINED, REGISTER_X19 + 6 },
		{ LOCATION_UNDEFINED, REGISTER_X19 + 7 },
		{ LOCATION_UNDEFINED, REGISTER_X19 + 8 },
		{ LOCATION_UNDEFINED, REGISTER_X19 + 9 },
	},
};

/* 0, which is no instruction, if there is none. */
static uint32_t word_at(struct code_reader *reader, uint64_t address)
{
	struct cursor code = code_reader_bytes(reader, address, INSTRUCTION_BYTES);

	return address % INSTRUCTION_BYTES ? 0 : cursor_u32(&code);
}

bool idiom_follows_call(struct code_reader *reader, uint64_t address, uint64_t *ret_target)
{
	struct instruction call;

	*ret_target = 0;
	if (address % INSTRUCTION_BYTES || !code_reader_decode(reader, address - INSTRUCTION_BYTES, &call))
		return false;
	if (call.operation == OPERATION_CALL &&
	    object_code_segment(reader->code->object, address + call.amount))
		*ret_target = address + call.amount;
	return *ret_target || call.operation == OPERATION_CALL_INDIRECT;
}

/* The vDSO has this code, and no unwind data for it. */
bool idiom_is_signal_return(struct code_reader *reader, uint64_t address, uint64_t *ret_start,
                            struct frame_rule *ret)
{
	/* At the first instruction, at the system call, or within it. */
	for (uint64_t start = address; address - start <= 2 * (uint64_t)INSTRUCTION_BYTES;
	     start -= INSTRUCTION_BYTES) {
		if (word_at(reader, start) != SIGRETURN_TO_X8 ||
		    word_at(reader, start + INSTRUCTION_BYTES) != A64_SVC)
			continue;
		*ret_start = start;
		*ret = (struct frame_rule){ .cfa = { LOCATION_REGISTER, .base = REGISTER_SP,
			                             .offset = SIGNAL_REGISTERS_AT },
			                    .is_signal_frame = true };
		for (int number = 0; number < REGISTER_COUNT; number++)
			frame_rule_add(ret, number,
			               (struct location){ LOCATION_AT_CFA, .offset = number * WORD });
		return true;
	}
	return false;
}

/* A library's header may name any function, so the entry must also look like one. */
bool idiom_is_program_entry(struct code_reader *reader, uint64_t address)
{
	uint64_t entry = object_entry(reader->code->object);

	if (address - entry > MAX_ENTRY_BYTES)
		return false;
	uint32_t first = word_at(reader, entry);
	if (first == A64_BTI_C || first == A64_NOP)
		first = word_at(reader, entry + INSTRUCTION_BYTES);
	return (first == CLEAR_FP || first == SP_TO_X0) && code_reader_runs_into(reader, entry, address);
}

static bool is_branch(struct code_reader *reader, uint64_t address, struct instruction *ret)
{
	return code_reader_decode(reader, address, ret) && ret->operation == OPERATION_BRANCH;
}

/* If a clone() whose new thread goes its own way ends here, gives where that thread goes; else 0. */
static uint64_t thread_entry_after(struct code_reader *reader, uint64_t end)
{
	uint32_t setup = word_at(reader, end - 2 * (uint64_t)INSTRUCTION_BYTES);
	struct instruction branch;

	if ((setup != CLONE_TO_X8 && setup != CLONE3_TO_X8) ||
	    word_at(reader, end - INSTRUCTION_BYTES) != A64_SVC)
		return 0;
	if (word_at(reader, end) == COMPARE_X0_WITH_ZR || word_at(reader, end) == COMPARE_X0_WITH_0)
		end += INSTRUCTION_BYTES;
	if (!is_branch(reader, end, &branch))
		return 0;

	/* The parent may look for an error, and then returns. That of a fork() has more to do. */
	uint64_t next = end + INSTRUCTION_BYTES, entry = next + branch.amount;
	return word_at(reader, next + (is_branch(reader, next, &branch) ? INSTRUCTION_BYTES : 0)) == A64_RET
	               ? entry
	               : 0;
}

bool idiom_is_after_clone(struct code_reader *reader, uint64_t address)
{
	for (uint64_t end = address; address - end < MAX_CLONE_TEST_BYTES; end -= INSTRUCTION_BYTES)
		if (thread_entry_after(reader, end))
			return code_reader_runs_into(reader, end, address);
	return false;
}

bool idiom_is_thread_entry(struct code_reader *reader, uint64_t address)
{
	for (uint64_t end = address; address - end <= MAX_THREAD_ENTRY_BYTES; end -= INSTRUCTION_BYTES) {
		uint64_t entry = thread_entry_after(reader, end);

		if (entry > end)
			return code_reader_runs_into(reader, entry, address);
	}
	return false;
}

/* The head of a PLT pushes a pair of words and jumps to the resolver. */
unsigned idiom_bytes_passed_by_jump(struct code_reader *reader, uint64_t address)
{
	return word_at(reader, address - PLT_HEAD_JUMP_AT) == PUSH_X16_AND_LINK ? 2 * WORD : 0;
}

static bool has_return_address_above_cfa(const struct frame_rule *rule)
{
	for (const struct location *saved = rule->saved; saved < rule->saved + rule->count; saved++)
		if (saved->target == REGISTER_PC)
			return saved->kind == LOCATION_AT_CFA && saved->offset == WORD;
	return false;
}

static bool has_rule_for_sp(const struct frame_rule *rule)
{
	for (const struct location *saved = rule->saved; saved < rule->saved + rule->count; saved++)
		if (saved->target == REGISTER_SP)
			return true;
	return false;
}

void idiom_mend_rule(struct code_reader *reader, uint64_t address, struct frame_rule *rule)
{
	if (rule->cfa.kind != LOCATION_REGISTER || has_rule_for_sp(rule))
		return;
	/* longjmp() describes its buffer as if that were its frame, and the stack pointer not at all. */
	if (rule->cfa.base == REGISTER_X0)
		rule->cfa = (struct location){ LOCATION_UNDEFINED };
	/* The resolver of lazy binding leaves out the pair of words that the PLT has pushed. */
	else if (has_return_address_above_cfa(rule) ||
	         (!rule->cfa.offset && word_at(reader, address + INSTRUCTION_BYTES) == SAVE_FOR_RESOLVER))
		frame_rule_add(rule, REGISTER_SP, (struct location){ LOCATION_CFA, .offset = 2 * WORD });
}
