/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A Go thread moves between its system stack and its goroutine's. This says what to copy of each. */
#pragma once

#include "go_labels.h"
#include "stack_bounds.h"

enum {
	/* Under a C library, the thread's first frames lie above what Go takes for the top. */
	GO_SYSTEM_STACK_SLACK_BYTES = 256,
	/* Deeper than this, a system stack that the thread has left holds C code that called Go. */
	GO_IDLE_SYSTEM_STACK_BYTES = 256,
	GO_MAX_VDSO_FRAMES = 4,
};

struct go_ranges {
	__u64 end;                    /* of the stack that the thread is on */
	__u64 other_start, other_end; /* or zeros */
};

/* Adds the section for the thread of `m`. Returns its offset in the record, or 0. */
__noinline int go_add_thread(__u64 m)
{
	struct draft *draft = current_draft();
	struct section *section = draft ? draft_next_section(draft) : NULL;
	struct go_g g = {};

	if (!section || !go_read_system_g(m, &g))
		return 0;
	struct go_thread *thread = (struct go_thread *)(section + 1);
	*thread = (struct go_thread){ .system = { g.low, g.high, g.saved_sp } };

	__u64 goroutine = go_read_goroutine(m, &g);
	if (goroutine) {
		thread->goroutine = (struct go_stack){ g.low, g.high, g.saved_sp };
		thread->goroutine_saved_pc = g.saved_pc;
		if (HAS_LINK_REGISTER)
			thread->goroutine_saved_link =
				go_read_word(goroutine + GO_G_SAVED_LINK_AT)
					?: go_read_word(goroutine + GO_G_SAVED_LINK_AT + sizeof(__u64));
		go_add_labels(goroutine);
	}
	if (!draft_add_section(draft, section, SECTION_GO_THREAD, 0, go_thread_size(thread)))
		return 0;
	return draft->last_section_at;
}

/*
 * Where the goroutine's live frames begin while the thread is on the system stack, or 0. A call of
 * the vDSO goes there without saving the stack pointer; only frame pointers lead back.
 */
static __always_inline __u64 go_goroutine_start(const struct go_stack *stack, __u64 fp)
{
	__u64 start = go_stack_holds(stack, stack->saved_sp) ? stack->saved_sp : 0;

	for (int i = 0; i < GO_MAX_VDSO_FRAMES && stack->high && fp; i++, fp = go_read_word(fp))
		if (go_stack_holds(stack, fp))
			return start ? at_most(start, fp) : fp;
	return start;
}

/* C code that started the thread, or that called into Go, has frames up to the stack's true top. */
static __always_inline __u64 go_system_top(const struct go_stack *stack, __u64 m, __u64 sp)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 top = stack->high + GO_SYSTEM_STACK_SLACK_BYTES;

	if (go_runs_without_libc(task, m))
		return stack->high;
	__u64 native_top = stack_top(task, sp);
	return native_top > top ? native_top : top;
}

/*
 * If the current task is a Go thread whose code runs at `sp`, or did until a signal came, adds its
 * section and fills in the ranges to copy. Returns whether it is.
 */
static __always_inline bool go_describe_thread(struct draft *draft, __u64 sp, struct go_ranges *ranges)
{
	const __u64 *registers = draft->record.registers.values;
	__u64 m = go_find_m(registers[REGISTER_GOROUTINE], sp);
	__u32 at = m ? go_add_thread(m) : 0;
	struct section *section = at ? draft_at(draft, at) : NULL;

	if (!section)
		return false;
	const struct go_thread *thread = (const struct go_thread *)(section + 1);
	const struct go_stack *system = &thread->system, *goroutine = &thread->goroutine;

	if (!go_stack_holds(goroutine, sp)) {
		ranges->end = go_system_top(system, m, sp);
		ranges->other_start = go_goroutine_start(goroutine, registers[REGISTER_FP]);
		ranges->other_end = goroutine->high;
		return true;
	}
	ranges->end = goroutine->high;
	if (go_stack_holds(system, system->saved_sp) &&
	    system->high - system->saved_sp > GO_IDLE_SYSTEM_STACK_BYTES) {
		ranges->other_start = system->saved_sp;
		ranges->other_end = go_system_top(system, m, system->saved_sp);
	}
	return true;
}
