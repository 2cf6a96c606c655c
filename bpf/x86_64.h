/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the sampler knows about x86-64. `struct pt_regs` is the one of ptrace, whose layout is fixed. */
#pragma once

#include "kernel.h"
#include "records.h"

enum {
	PAGE_BYTES = 4096,
	USER_32_BIT_CS = 0x23,
	INSTRUCTION_SYSCALL = 0x050f,
	INSTRUCTION_INT_80 = 0x80cd,

	/* The kernel puts a signal's context at a multiple of 64 bytes, below the saved vector registers. */
	SIGNAL_CONTEXT_ALIGNMENT = 64,
	SIGNAL_CONTEXT_LEAST_DEPTH = 960,
	SIGNAL_CONTEXT_MOST_DEPTH = 16384,
	SIGNAL_CONTEXT_STACK_AT = 16, /* uc_stack */
	SIGNAL_CONTEXT_SP_AT = 160,   /* uc_mcontext.rsp */

	SYSCALL_FUTEX = 202,
	SYSCALL_RESTART = 219, /* goes on with a timed wait after the thread was stopped or frozen */

	/* Where the values of pthread keys are, from pthread_self(): in place, or behind a pointer. */
	GLIBC_KEY_VALUES_AT = 0x310,
	MUSL_KEY_VALUES_AT = 0x80,

	/* Without a C library, Go points the thread pointer into the `m`, within this of its start. */
	GO_M_TLS_END = 256,
	V8_FUNCTION_REGISTER = REGISTER_RDI,
};

/* A return address into a library or into JIT code lies between these. */
#define LOWEST_MAPPED_ADDRESS (1ULL << 40)
#define HIGHEST_MAPPED_ADDRESS (1ULL << 47)

static inline bool interrupted_user_code(struct bpf_perf_event_data *context)
{
	return context->regs.cs & 3;
}

static inline __u64 interrupted_sp(struct bpf_perf_event_data *context)
{
	return context->regs.rsp;
}

static inline __u64 thread_pointer(struct task_struct *task)
{
	return task->thread.fsbase;
}

/* For a task that the daemon imitates. */
static inline void set_thread_pointer(struct task_struct *task, __u64 value)
{
	task->thread.fsbase = value;
}

/* What pthread_self() gives: the thread's control block. */
static inline __u64 thread_self(struct task_struct *task)
{
	return thread_pointer(task);
}

/* The address of `size` bytes of thread-local variables, after the `skipped` that are nearest the pointer. */
static inline __u64 thread_local_at(__u64 pointer, __u64 skipped, __u64 size)
{
	return pointer - skipped - size;
}

static inline bool go_runs_without_libc(struct task_struct *task, __u64 m)
{
	return thread_pointer(task) - m < GO_M_TLS_END;
}

/* Of a task that is in a system call. */
static __always_inline __u64 system_call_number(const struct pt_regs *registers)
{
	return registers->orig_rax;
}

static __always_inline __u64 system_call_argument(const struct pt_regs *registers)
{
	return registers->rdi;
}

static __always_inline struct probed_call probed_call_of(const struct pt_regs *registers)
{
	return (struct probed_call){ registers->rip,
		                     registers->rsp,
		                     registers->r14,
		                     { registers->rdi, registers->rsi, registers->rdx },
		                     registers->rax };
}

static __always_inline __u64 probed_return_address(const struct pt_regs *registers)
{
	__u64 address = 0;

	bpf_probe_read_user(&address, sizeof(address), (void *)registers->rsp);
	return address;
}

static inline bool follows_system_call(__u64 pc)
{
	__u16 instruction = 0;

	bpf_probe_read_user(&instruction, sizeof(instruction), (void *)(pc - sizeof(instruction)));
	return instruction == INSTRUCTION_SYSCALL || instruction == INSTRUCTION_INT_80;
}

/* Fills in the registers and their flags. Fails if the task has none that belong to its memory. */
static inline bool read_user_registers(struct task_struct *task, struct sample_record *record)
{
	__u64 *values = record->registers.values;
	struct pt_regs regs;

	/* Workers of io_uring and vhost never enter user mode, and have zeros here. */
	if (bpf_probe_read_kernel(&regs, sizeof(regs), (void *)bpf_task_pt_regs(task)) || !regs.rsp)
		return false;

	/* Late in an exec the memory is the new program's and the registers are the old one's. */
	if ((long)regs.orig_rax >= 0 && BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) &&
	    !follows_system_call(regs.rip))
		return false;
	if ((__u16)regs.cs == USER_32_BIT_CS)
		record->flags |= SAMPLE_IS_32_BIT;

	values[REGISTER_RAX] = regs.rax;
	values[REGISTER_RDX] = regs.rdx;
	values[REGISTER_RCX] = regs.rcx;
	values[REGISTER_RBX] = regs.rbx;
	values[REGISTER_RSI] = regs.rsi;
	values[REGISTER_RDI] = regs.rdi;
	values[REGISTER_RBP] = regs.rbp;
	values[REGISTER_RSP] = regs.rsp;
	values[REGISTER_R8] = regs.r8;
	values[REGISTER_R9] = regs.r9;
	values[REGISTER_R10] = regs.r10;
	values[REGISTER_R11] = regs.r11;
	values[REGISTER_R12] = regs.r12;
	values[REGISTER_R13] = regs.r13;
	values[REGISTER_R14] = regs.r14;
	values[REGISTER_R15] = regs.r15;
	values[REGISTER_RIP] = regs.rip;
	return true;
}
