/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the sampler knows about arm64. */
#pragma once

#include "kernel.h"
#include "records.h"

/* The start of the kernel's, whose layout has never changed. */
struct pt_regs {
	__u64 values[REGISTER_COUNT]; /* x0 to x30, sp and pc */
	__u64 pstate;
	__u64 orig_x0;
	__s32 syscallno;
};

enum {
	PAGE_BYTES = 4096, /* the smallest */
	PSTATE_LEVEL_MASK = 0xf,
	PSTATE_32_BIT = 0x10,
	REGISTER_32_BIT_SP = 13,

	/* A signal's context lies below a frame record. It grows beyond its least with long SVE vectors. */
	SIGNAL_CONTEXT_ALIGNMENT = 16,
	SIGNAL_CONTEXT_LEAST_DEPTH = 4576,
	SIGNAL_CONTEXT_MOST_DEPTH = 16384,
	SIGNAL_CONTEXT_STACK_AT = 16, /* uc_stack */
	SIGNAL_CONTEXT_SP_AT = 432,   /* uc_mcontext.sp */

	SYSCALL_FUTEX = 98,
	SYSCALL_RESTART = 128,

	GLIBC_KEY_VALUES_AT = 0x110,
	GLIBC_ROBUST_LIST_AT = 0xe0,
	MUSL_KEY_VALUES_AT = 0x70,
	MUSL_THREAD_BYTES = 200,
	THREAD_LOCAL_START = 16,

	V8_FUNCTION_REGISTER = REGISTER_X1,
};

#define INSTRUCTION_SVC 0xd4000001

/* Addresses have 39 bits or more, and a signature fills them up to 55. */
#define LOWEST_MAPPED_ADDRESS (1ULL << 38)
#define HIGHEST_MAPPED_ADDRESS (1ULL << 55)

static inline bool interrupted_user_code(struct bpf_perf_event_data *context)
{
	return !(context->regs.pstate & PSTATE_LEVEL_MASK);
}

static inline __u64 interrupted_sp(struct bpf_perf_event_data *context)
{
	return context->regs.sp;
}

/* A program sets it without the kernel, which learns of that when the thread next leaves the CPU. */
static inline __u64 thread_pointer(struct task_struct *task)
{
	return task->thread.uw.tp_value;
}

static inline void set_thread_pointer(struct task_struct *task, __u64 value)
{
	task->thread.uw.tp_value = value;
}

/*
 * The control block ends at the thread pointer. glibc's has a size that changes between releases, but
 * it holds the list of robust mutexes, of which the kernel is told as soon as the thread starts.
 */
static inline __u64 thread_self(struct task_struct *task)
{
	__u64 robust_list = robust_list_of(task);

	return robust_list ? robust_list - GLIBC_ROBUST_LIST_AT : thread_pointer(task) - MUSL_THREAD_BYTES;
}

static inline __u64 thread_local_at(__u64 pointer, __u64 skipped, __u64 size)
{
	return pointer + THREAD_LOCAL_START + skipped;
}

static inline bool go_runs_without_libc(struct task_struct *task, __u64 m)
{
	return !thread_pointer(task);
}

static __always_inline __u64 system_call_number(const struct pt_regs *registers)
{
	return registers->syscallno;
}

static __always_inline __u64 system_call_argument(const struct pt_regs *registers)
{
	return registers->orig_x0;
}

static __always_inline struct probed_call probed_call_of(const struct pt_regs *registers)
{
	const __u64 *values = registers->values;

	return (struct probed_call){ values[REGISTER_PC],
		                     values[REGISTER_SP],
		                     values[REGISTER_GOROUTINE],
		                     { values[REGISTER_X0], values[REGISTER_X1], values[REGISTER_X2] },
		                     values[REGISTER_RESULT] };
}

static __always_inline __u64 probed_return_address(const struct pt_regs *registers)
{
	return registers->values[REGISTER_LINK];
}

static inline bool follows_system_call(__u64 pc)
{
	__u32 instruction = 0;

	bpf_probe_read_user(&instruction, sizeof(instruction), (void *)(pc - sizeof(instruction)));
	return instruction == INSTRUCTION_SVC;
}

static inline bool read_user_registers(struct task_struct *task, struct sample_record *record)
{
	const struct pt_regs *registers = (const void *)bpf_task_pt_regs(task);
	__u64 *values = record->registers.values;

	if (bpf_probe_read_kernel(values, sizeof(record->registers.values), registers))
		return false;
	if (registers->pstate & PSTATE_32_BIT) {
		record->flags |= SAMPLE_IS_32_BIT;
		values[REGISTER_SP] = values[REGISTER_32_BIT_SP];
	}
	/* Workers of io_uring have zeros. Late in an exec the registers are the old program's. */
	return values[REGISTER_SP] &&
	       (registers->syscallno < 0 || !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) ||
	        follows_system_call(values[REGISTER_PC]));
}
