/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The table in which the BPF program of `calls` counts. The daemon only reads it, and deletes old entries. */
#pragma once

#include "records.h"

enum {
	/* A probe's cookie has flags, and above them the generation of the probes. */
	CALL_COOKIE_IS_GO = 1,
	CALL_COOKIE_GENERATION_SHIFT = 1,

	CALL_ID = 0, /* among a sample's details */
};

struct call_key {
	__u64 program; /* its program key */
	__u64 address, return_address;
	__u64 stack; /* equal for equal stacks, and a sample has the stack; or 0 if only the caller is known
	              */
	__u32 tid;   /* 0 when the table is nearly full */
	__u32 epoch; /* entries of an earlier one no longer change */
};

struct call_count {
	__u64 count;
	__u64 id;
	__u64 first_ns;
	__u64 cgroup_id;
	__u64 pid;
	char comm[RECORD_COMM_BYTES], thread_name[RECORD_COMM_BYTES];
};

struct call_settings {
	__u64 source_types;
	__u64 max_entries;
	__u64 stack_every_ns, stack_burst_ns; /* new stacks are paced */
};

/* Either side only adds to its own numbers. */
struct call_shared {
	/* The daemon's. */
	__u64 generation; /* probes of another one are on their way out, and count nothing */
	__u64 epoch;
	__u64 entries_deleted;

	/* The program's. */
	__u64 entries_made, last_id, next_stack_ns;
	__u64 lost_calls; /* the table was full */
};
