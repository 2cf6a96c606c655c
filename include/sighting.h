/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a pass over all threads (bpf/threads.bpf.c) says of each one that has changed since the last. */
#pragma once

#include "records.h"

enum {
	MAX_SIGHTING_RECORD_BYTES = 12288,
	EXECUTABLE_NAME_BYTES = 32,
};

enum sighted_state {
	SIGHTED_RUNNING = 1,
	SIGHTED_RUNNABLE,
	SIGHTED_SLEEPING,
	SIGHTED_DISK,
};

enum sighting_flag {
	SIGHTING_IS_UNCHANGED = 1 << 0, /* an answer to a roll call, with nothing but the TID */
	SIGHTING_WANTS_STARTUP = 1 << 1,
};

/* For a thread that is off the CPU, a struct sample_record and its sections follow. */
struct sighting {
	__u64 time_ns, born_ns;
	__u64 running_ns, runnable_ns, sleeps; /* the scheduler's counts, since it was born */
	__u32 tid;
	__u16 state; /* enum sighted_state */
	__u16 flags; /* enum sighting_flag */
	__u64 record_bytes;
};

/* What the code that copies a stack reads of a task. It comes between a sighting and its record. */
struct task_facts {
	__u64 thread_pointer, robust_list, signal_stack, signal_stack_bytes;
	__u64 arg_start, arg_end, env_start, env_end;
	__u64 uid_gid;
	__u32 flags, is_in_vfork;
	char executable_name[EXECUTABLE_NAME_BYTES];
};
