/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What bpf/locks.bpf.c says of a wait on a futex. Its beginning is a sample in the sampler's ring, whose
 * weight is the number of waits that it stands for. Its end comes through a ring of its own.
 *
 * Chance would miss most deadlocks and multiply the others, so the passes of bpf/threads.bpf.c adopt every
 * wait that lasts. What was timed of it ends there, and the rest is a new wait of weight 1.
 */
#pragma once

#include <linux/types.h>

/* The sample's details. */
enum {
	LOCK_WAIT_ID,
	LOCK_WAIT_KERNEL_TID, /* the key of the wait while it is open */
	LOCK_WAIT_ORIGIN,
};

enum lock_wait_origin {
	LOCK_WAIT_SAMPLED,
	LOCK_WAIT_FOUND,     /* by the first pass; it began before we did */
	LOCK_WAIT_CONTINUED, /* its beginning had its chance to be sampled */
};

struct lock_wait_settings {
	__u64 source_types;
	/* On each CPU, about this many waits a second are all taken: on one futex, and in all. */
	__u32 waits_per_futex, waits_per_cpu;
	__u64 wake_bytes; /* of the ring of ends */
};

struct lock_wait_open {
	__u64 id, began_ns;
};

struct lock_wait_end {
	__u64 id, duration_ns;
};
