#pragma once

enum {
	MAX_INSTRUCTION_BYTES = 15
};

static inline struct user_registers registers_of(const struct user_regs_struct *r)
{
	return (struct user_registers){ { r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp,
		                          r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15,
		                          r->rip } };
}

static inline void follow_calls(struct thread *thread, const struct user_registers *registers,
                                uint64_t top_word)
{
	uint64_t pc = registers->values[REGISTER_PC], sp = registers->values[REGISTER_SP];
	bool has_jumped = pc - thread->pc > MAX_INSTRUCTION_BYTES;

	while (thread->calls.count) {
		const struct call *last = &thread->calls.items[thread->calls.count - 1];

		if (last->slot >= sp || (!has_jumped && pc != last->frame_address + 1))
			break;
		thread->calls.count--;
	}
	if (thread->is_entering_handler) {
		push_call(thread, sp + 8, thread->pc);
		push_call(thread, sp, top_word);
	} else if (sp == thread->sp - 8 && top_word - thread->pc - 2 < MAX_INSTRUCTION_BYTES &&
	           top_word != pc) {
		push_call(thread, sp, top_word - 1);
	}
}
