/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What bpf/heap.bpf.c and the daemon exchange. A sampled allocation is a sample in the sampler's ring, taken
 * as the allocator returns, and an entry in the map of live ones until it is freed.
 */
#pragma once

#include <linux/types.h>

/* A probe's cookie. Those of entries say what the arguments are. */
enum heap_place {
	HEAP_FREE,           /* address */
	HEAP_MALLOC,         /* size */
	HEAP_NEW,            /* the same, but it may throw, so its return address is left alone */
	HEAP_CALLOC,         /* count, size */
	HEAP_MEMALIGN,       /* alignment, size */
	HEAP_POSIX_MEMALIGN, /* where to put the address, alignment, size */
	HEAP_REALLOC,        /* address, size */
	HEAP_RESIZE,         /* the same, in place; returns the size that it has then */

	HEAP_BEFORE_RETURN, /* at a return instruction */
	HEAP_AFTER_RETURN,  /* a return probe */
};

/* The sample's details. */
enum {
	HEAP_SAMPLE_ID, /* 0 if there was no room to follow it */
	HEAP_SAMPLE_BYTES,
	HEAP_SAMPLE_MEAN_BYTES, /* it was taken with a chance of bytes / this; 0 bytes count as 1 */
};

struct heap_settings {
	__u64 source_types;
	__u64 max_live;
};

struct heap_pace {
	/* Between these two, the mean grows with what the process has allocated. */
	__u64 least_mean_bytes, most_mean_bytes;
	__u64 purged; /* entries that the daemon has taken out of the live ones */
	__u64 is_stopped;
};

/* By PID. Probes do nothing in other processes. */
struct heap_process {
	__u64 calls, allocated_bytes;
};

struct heap_live_key {
	__u64 address;
	__u32 pid, exec_count;
};

struct heap_live {
	__u64 id, time_ns;
};
