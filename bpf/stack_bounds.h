/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where the live part of a user stack ends. The kernel does not know, so this goes by convention. */
#pragma once

#include "kernel.h"
#include "machine.h"
#include "settings.h"

enum {
	/* Further from a known top than this, the stack pointer is taken to be on another stack. */
	MAX_MAIN_STACK_BYTES = 1 << 30,
	MAX_THREAD_STACK_BYTES = 1 << 26,
	/* What is copied of a stack whose top is unknown, such as a coroutine's. */
	UNKNOWN_STACK_BYTES = 32768,
	/* The entry point's frame reaches a little above the initial stack pointer. */
	ENTRY_FRAME_BYTES = 16,
};

/*
 * glibc and musl put a thread's control block at the top of its stack, but not the first thread's.
 * The first thread of a fork may have been any thread of its parent.
 */
static inline bool may_have_thread_pointer_on_stack(struct task_struct *task)
{
	return task->pid != task->tgid || ((task->flags & PF_FORKNOEXEC) && !task->vfork_done);
}

/* The end of the current task's stack that holds `sp`. */
static inline __u64 stack_top(struct task_struct *task, __u64 sp)
{
	__u64 to_main_top = task->mm->start_stack + ENTRY_FRAME_BYTES - sp;
	__u64 to_thread_top = thread_self(task) - sp;

	/* A top below `sp` has wrapped around to a huge distance. */
	if (to_thread_top <= MAX_THREAD_STACK_BYTES && to_thread_top < to_main_top &&
	    may_have_thread_pointer_on_stack(task))
		return sp + to_thread_top;
	if (to_main_top <= MAX_MAIN_STACK_BYTES)
		return sp + to_main_top;
	return sp + UNKNOWN_STACK_BYTES;
}

/* The end of the alternate signal stack if `sp` is on it, else 0. */
static inline __u64 signal_stack_top(struct task_struct *task, __u64 sp)
{
	return sp - task->sas_ss_sp < task->sas_ss_size ? task->sas_ss_sp + task->sas_ss_size : 0;
}

/*
 * How far below the end of the alternate signal stack the context of the outermost handler lies,
 * or 0. That depends on the CPU; the context is known by its description of this very stack.
 */
__noinline int signal_context_depth(__u64 base, __u64 size)
{
	__u64 top = base + size;

	for (__u64 depth = SIGNAL_CONTEXT_LEAST_DEPTH; depth <= SIGNAL_CONTEXT_MOST_DEPTH && depth <= size;
	     depth += SIGNAL_CONTEXT_ALIGNMENT) {
		__u64 context = (top - depth) & -(__u64)SIGNAL_CONTEXT_ALIGNMENT;
		struct {
			__u64 base, flags, size;
		} stack;

		bpf_probe_read_user(&stack, sizeof(stack), (void *)(context + SIGNAL_CONTEXT_STACK_AT));
		if (stack.base == base && stack.size == size)
			return top - context;
	}
	return 0;
}

/* For a task on its alternate signal stack: the stack pointer of the code it interrupted, or 0. */
static inline __u64 sp_before_signal(struct task_struct *task)
{
	__u64 top = task->sas_ss_sp + task->sas_ss_size;
	int depth = signal_context_depth(task->sas_ss_sp, task->sas_ss_size);
	__u64 sp = 0;

	if (depth > 0)
		bpf_probe_read_user(&sp, sizeof(sp), (void *)(top - depth + SIGNAL_CONTEXT_SP_AT));
	return sp;
}
