/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Tells stacks apart without unwinding them: a hash of every live word that could be a return address, and
 * of its place. Equal prints mean equal stacks. Stale words and pointers give one stack several prints.
 */
#pragma once

#include "go_runtime.h"
#include "seen.h"
#include "stack_bounds.h"

enum {
	PRINT_CHUNK_WORDS = 32,
	PRINT_CHUNK_BYTES = PRINT_CHUNK_WORDS * 8,
	MAX_PRINT_CHUNKS = 120, /* less than UNKNOWN_STACK_BYTES */
};

struct mm_struct___with_heap {
	unsigned long start_brk, brk;
} RELOCATED;

/* 1 if start <= word < end, else 0. All three are below 2^63. Branches would wear the verifier out. */
static __always_inline __u64 lies_within(__u64 word, __u64 start, __u64 end)
{
	__u64 signs = ~(word - start) & (word - end);

	barrier_var(signs);
	return signs >> 63;
}

/* A page that was never touched reads as zeros, and holds no return address. */
__noinline __u64 print_chunk(__u64 chunk, __u64 sp, __u64 top, __u64 only_executable)
{
	struct mm_struct *mm = bpf_get_current_task_btf()->mm;
	__u64 start_code = mm->start_code, end_code = mm->end_code;
	__u64 start_heap = ((struct mm_struct___with_heap *)mm)->start_brk,
	      end_heap = ((struct mm_struct___with_heap *)mm)->brk;
	__u64 words[PRINT_CHUNK_WORDS], print = 0;

	bpf_probe_read_user(words, sizeof(words), (void *)chunk);
	for (int i = 0; i < PRINT_CHUNK_WORDS; i++, chunk += sizeof(__u64)) {
		__u64 word = words[i];

		if (word < PAGE_BYTES || word >= HIGHEST_MAPPED_ADDRESS)
			continue;

		__u64 is_data = only_executable | lies_within(word, 0, LOWEST_MAPPED_ADDRESS) |
		                lies_within(word, start_heap, end_heap) | lies_within(word, sp, top);
		__u64 counts =
			lies_within(chunk, sp, top) & (lies_within(word, start_code, end_code) | ~is_data);
		print += counts * seen_mix(seen_mix(0, chunk - sp), word);
	}
	return print;
}

/* 0 for a stack that is too deep, or whose top is not known. */
static __always_inline __u64 print_range(__u64 sp, __u64 top, bool only_executable)
{
	__u64 chunk = sp & -(__u64)PRINT_CHUNK_BYTES, print = top - sp;

	if (top - chunk > MAX_PRINT_CHUNKS * PRINT_CHUNK_BYTES || sp % sizeof(__u64))
		return 0;
	for (int i = 0; i < MAX_PRINT_CHUNKS && chunk < top; i++, chunk += PRINT_CHUNK_BYTES)
		print += print_chunk(chunk, sp, top, only_executable);
	return print | 1;
}

/* 0 unless `sp` is on the stack of an ordinary goroutine: a system stack is only half of the story. */
__noinline __u64 goroutine_top(__u64 goroutine, __u64 sp)
{
	struct go_g g = {};

	if (bpf_probe_read_user(&g, sizeof(g), (void *)goroutine) || sp <= g.low || sp >= g.high ||
	    go_read_word(g.m) == goroutine)
		return 0;
	return g.high;
}

/* For the current task. Returns 0 if there is no telling. */
__noinline __u64 print_stack(__u64 pc, __u64 sp, __u64 goroutine, __u64 is_go)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 top = is_go ? goroutine_top(goroutine, sp) : stack_top(task, sp);

	if (!top || signal_stack_top(task, sp))
		return 0;
	return print_range(sp, top, is_go && lies_within(pc, task->mm->start_code, task->mm->end_code));
}
