/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Finds the Go runtime's records of the current thread: its `m`, and the `g` of each of its stacks.
 * Nothing is known about the program. The records are recognised by how they point at each other
 * and by holding the stack pointer, so this works from a process's first sample.
 */
#pragma once

#include "go_thread.h"
#include "kernel.h"
#include "machine.h"

enum {
	/* Every Go thread has an alternate signal stack: of this size, unless C code set one first. */
	GO_SIGNAL_STACK_BYTES = 32768,
	/* m.curg since Go 1.25, and before. */
	GO_M_GOROUTINE_AT = 184,
	GO_M_OLD_GOROUTINE_AT = 192,
	/* g.sched.lr since Go 1.25. Before, this word is 0 and the next one has it. */
	GO_G_SAVED_LINK_AT = 88,
	/* How far from the thread pointer the current `g` is looked for. */
	GO_TLS_WORDS = 256,
	GO_TLS_WORDS_PER_READ = 16,
};

/* The start of runtime.g, which has been the same since before Go 1.18. */
struct go_g {
	__u64 low, high;
	__u64 guards[2], panic, defer;
	__u64 m;
	__u64 saved_sp, saved_pc;
	__u64 self; /* not set in the system `g` of a thread that C started */
};

/* 0 if it cannot be read. */
static __always_inline __u64 go_read_word(__u64 address)
{
	__u64 word = 0;

	if (address >= PAGE_BYTES)
		bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* Reads the `g` that a field of `m` points to, if it is one of that `m`. Returns its address or 0. */
static __always_inline __u64 go_read_g_of(__u64 m, __u64 field_at, struct go_g *g)
{
	__u64 address = go_read_word(m + field_at);

	if (!address || bpf_probe_read_user(g, sizeof(*g), (void *)address))
		return 0;
	return g->m == m && g->low < g->high ? address : 0;
}

static __always_inline __u64 go_read_system_g(__u64 m, struct go_g *g)
{
	return go_read_g_of(m, 0, g);
}

static __always_inline __u64 go_read_goroutine(__u64 m, struct go_g *g)
{
	__u64 address = go_read_g_of(m, GO_M_GOROUTINE_AT, g) ?: go_read_g_of(m, GO_M_OLD_GOROUTINE_AT, g);

	return g->self == address ? address : 0;
}

/* If `candidate` is a `g` of the thread that runs at `sp`, returns that thread's `m`; else 0. */
__noinline __u64 go_m_from(__u64 candidate, __u64 sp)
{
	struct go_g g = {};

	if (candidate % sizeof(__u64) || (__s64)candidate < PAGE_BYTES)
		return 0;
	__u64 m = go_read_word(candidate + __builtin_offsetof(struct go_g, m));
	if (m % sizeof(__u64) || !go_read_system_g(m, &g))
		return 0;
	if (g.low < sp && sp <= g.high)
		return m;
	return go_read_goroutine(m, &g) && g.low < sp && sp <= g.high ? m : 0;
}

__noinline __u64 go_m_from_words(__u64 address, __u64 sp)
{
	__u64 words[GO_TLS_WORDS_PER_READ] = {};

	if (bpf_probe_read_user(words, sizeof(words), (void *)address))
		return 0;
	for (int i = 0; i < GO_TLS_WORDS_PER_READ; i++) {
		__u64 m = words[i] ? go_m_from(words[i], sp) : 0;

		if (m)
			return m;
	}
	return 0;
}

/*
 * Go code keeps the current `g` in a register. C code and assembly do not, and then it is thread-local:
 * in the nearest word if the program has no other such variable, else wherever the linker put it.
 */
__noinline __u64 go_find_m(__u64 in_register, __u64 sp)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 pointer = thread_pointer(task);

	if (!task->sas_ss_size)
		return 0;
	__u64 m = go_m_from(go_read_word(thread_local_at(pointer, 0, sizeof(__u64))), sp)
	                  ?: go_m_from(in_register, sp);
	if (m || task->sas_ss_size != GO_SIGNAL_STACK_BYTES)
		return m;
	for (__u64 words = 0; words < GO_TLS_WORDS && !m; words += GO_TLS_WORDS_PER_READ)
		m = go_m_from_words(thread_local_at(pointer, words * sizeof(__u64),
		                                    GO_TLS_WORDS_PER_READ * sizeof(__u64)),
		                    sp);
	return m;
}
