#pragma once

#include <string.h>

enum {
	INSTRUCTION_BYTES = 4
};

static inline struct user_registers registers_of(const struct user_regs_struct *r)
{
	struct user_registers registers;

	memcpy(&registers, r, sizeof(registers));
	return registers;
}

static inline void follow_calls(struct thread *thread, const struct user_registers *registers,
                                uint64_t top_word)
{
	uint64_t pc = registers->values[REGISTER_PC], sp = registers->values[REGISTER_SP];
	uint64_t link = registers->values[REGISTER_LINK], next = thread->pc + INSTRUCTION_BYTES;
	const struct call *last = thread->calls.count ? &thread->calls.items[thread->calls.count - 1] : NULL;

	if (thread->is_entering_handler) {
		push_call(thread, thread->sp, thread->pc);
		push_call(thread, sp, link);
	} else if (pc != next && link == next) {
		push_call(thread, sp, link - 1);
	} else if (pc != next && last && sp >= last->slot && pc - last->frame_address <= 1) {
		thread->calls.count--;
	}
}
