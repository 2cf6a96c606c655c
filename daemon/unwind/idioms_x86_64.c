#include "unwind/idioms.h"

#include <stddef.h>
#include <sys/ucontext.h>

#include "base/arith.h"

enum {
	MAX_CALL_BYTES = 8,
	MAX_ENTRY_BYTES = 96,
	MAX_CLONE_SETUP_BYTES = 40,
	MAX_CLONE_TEST_BYTES = 7,
	MAX_THREAD_ENTRY_BYTES = 48,
};

#define MATCHES(reader, address, bytes) code_reader_matches((reader), (address), (bytes), sizeof(bytes) - 1)

#define SYSCALL "\x0f\x05"
#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define XOR_EBP "\x31\xed"
#define XOR_RBP "\x48\x31\xed"
#define MOV_RSP_TO_RDI "\x48\x89\xe7"
#define TEST_EAX "\x85\xc0"
#define TEST_RAX "\x48\x85\xc0"
#define PUSH_SLOT "\xff\x35"
#define SIGRETURN_BY_RAX "\x48\xc7\xc0\x0f\0\0\0" SYSCALL
#define SIGRETURN_BY_EAX "\xb8\x0f\0\0\0" SYSCALL
#define CLONE_TO_AL "\xb0\x38"
#define CLONE_TO_EAX "\xb8\x38\0\0\0"
#define CLONE3_TO_EAX "\xb8\xb3\x01\0\0"

const struct frame_rule FRAME_POINTER_RULE = {
	.cfa = { LOCATION_REGISTER, .base = REGISTER_RBP, .offset = 16 },
	.count = 7,
	.saved = {
		{ LOCATION_AT_CFA, REGISTER_RBP, .offset = -16 },
		{ LOCATION_AT_CFA, REGISTER_RIP, .offset = -8 },
		{ LOCATION_UNDEFINED, REGISTER_RBX },
		{ LOCATION_UNDEFINED, REGISTER_R12 },
		{ LOCATION_UNDEFINED, REGISTER_R13 },
		{ LOCATION_UNDEFINED, REGISTER_R14 },
		{ LOCATION_UNDEFINED, REGISTER_R15 },
	},
};

bool idiom_follows_call(struct code_reader *reader, uint64_t address, uint64_t *ret_target)
{
	bool found = false;

	*ret_target = 0;
	for (unsigned size = 2; size <= MAX_CALL_BYTES; size++) {
		struct instruction call;

		if (!code_reader_decode(reader, address - size, &call) || call.size != size)
			continue;
		if (call.operation == OPERATION_CALL &&
		    object_code_segment(reader->code->object, address + call.amount)) {
			*ret_target = address + call.amount;
			return true;
		}
		found |= call.operation == OPERATION_CALL_INDIRECT;
	}
	return found;
}

/* The stack pointer is at the ucontext_t that the kernel has saved. */
static void make_signal_rule(struct frame_rule *rule)
{
	static const uint8_t slots[REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};

	*rule = (struct frame_rule){
		.cfa = { LOCATION_REGISTER, .base = REGISTER_RSP,
		         .offset = offsetof(ucontext_t, uc_mcontext.gregs) },
		.is_signal_frame = true,
	};
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		frame_rule_add(rule, number,
		               (struct location){ LOCATION_AT_CFA, .offset = 8 * slots[number] });
}

bool idiom_is_signal_return(struct code_reader *reader, uint64_t address, uint64_t *ret_start,
                            struct frame_rule *ret)
{
	static const char *const variants[] = { SIGRETURN_BY_RAX, SIGRETURN_BY_EAX };
	static const size_t sizes[] = { sizeof(SIGRETURN_BY_RAX) - 1, sizeof(SIGRETURN_BY_EAX) - 1 };

	for (size_t i = 0; i < COUNT_OF(variants); i++) {
		/* At the first instruction, at the system call, or within it. */
		const size_t places[] = { 0, sizes[i] - 2, sizes[i] };

		for (size_t j = 0; j < COUNT_OF(places); j++)
			if (code_reader_matches(reader, address - places[j], variants[i], sizes[i])) {
				*ret_start = address - places[j];
				make_signal_rule(ret);
				return true;
			}
	}
	return false;
}

/* A library's header may name any function, so the entry must also look like one. */
bool idiom_is_program_entry(struct code_reader *reader, uint64_t address)
{
	uint64_t entry = object_entry(reader->code->object);

	if (address - entry > MAX_ENTRY_BYTES)
		return false;
	uint64_t first = entry + (MATCHES(reader, entry, ENDBR64) ? sizeof(ENDBR64) - 1 : 0);
	return (MATCHES(reader, first, XOR_EBP) || MATCHES(reader, first, XOR_RBP) ||
	        MATCHES(reader, first, MOV_RSP_TO_RDI)) &&
	       code_reader_runs_into(reader, entry, address);
}

/* The end of a clone() system call that is at most `reach` bytes back and whose result is tested, or 0. */
static uint64_t find_clone(struct code_reader *reader, uint64_t address, unsigned reach)
{
	for (uint64_t end = address; address - end <= reach; end--) {
		if (!MATCHES(reader, end - 2, SYSCALL TEST_EAX) &&
		    !MATCHES(reader, end - 2, SYSCALL TEST_RAX))
			continue;
		for (uint64_t setup = end - MAX_CLONE_SETUP_BYTES; setup != end; setup++)
			if (MATCHES(reader, setup, CLONE_TO_AL) || MATCHES(reader, setup, CLONE_TO_EAX) ||
			    MATCHES(reader, setup, CLONE3_TO_EAX))
				return end;
	}
	return 0;
}

bool idiom_is_after_clone(struct code_reader *reader, uint64_t address)
{
	uint64_t end = find_clone(reader, address, MAX_CLONE_TEST_BYTES);

	return end && code_reader_runs_into(reader, end, address);
}

/* By the ABI, the deepest frame clears the frame pointer. */
bool idiom_is_thread_entry(struct code_reader *reader, uint64_t address)
{
	uint64_t end = find_clone(reader, address, MAX_THREAD_ENTRY_BYTES);

	for (uint64_t start = end; end && start <= address && start - end <= MAX_CLONE_TEST_BYTES + 1;
	     start++)
		if (MATCHES(reader, start, XOR_EBP))
			return code_reader_runs_into(reader, start, address);
	return false;
}

/* The head of a PLT pushes a second word and jumps to the resolver. */
unsigned idiom_bytes_passed_by_jump(struct code_reader *reader, uint64_t address)
{
	return MATCHES(reader, address - 6, PUSH_SLOT) ? 16 : 0;
}

/* No such place is known. */
void idiom_mend_rule(struct code_reader *reader, uint64_t address, struct frame_rule *rule)
{
}
