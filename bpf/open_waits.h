/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The waits on futexes that are being timed. The context switch opens them, and so do the passes. */
#pragma once

#include "kernel.h"
#include "lock_wait.h"
#include "machine.h"
#include "seen.h"

enum {
	TASK_INTERRUPTIBLE = 0x1,
	MAX_OPEN_WAITS = 32768,
};

const volatile struct lock_wait_settings lock_settings;

__u64 dropped_waits;

/* By the kernel's TID. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_OPEN_WAITS);
	__type(key, __u32);
	__type(value, struct lock_wait_open);
} open_waits SEC(".maps");

/* The daemon sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ends SEC(".maps");

static __always_inline bool may_wait_on_futex(const struct pt_regs *registers)
{
	return system_call_number(registers) == SYSCALL_FUTEX ||
	       system_call_number(registers) == SYSCALL_RESTART;
}

static __always_inline struct lock_wait_open wait_from(__u64 now_ns, __u32 kernel_tid)
{
	return (struct lock_wait_open){ seen_mix(seen_mix(0, now_ns), kernel_tid), now_ns };
}

/* Returns whether the thread had one open. */
__noinline int end_wait(__u32 kernel_tid)
{
	struct lock_wait_open *open = bpf_map_lookup_elem(&open_waits, &kernel_tid);

	if (!open)
		return false;
	struct lock_wait_end end = { open->id, bpf_ktime_get_ns() - open->began_ns };
	bool wakes = bpf_ringbuf_query(&ends, BPF_RB_AVAIL_DATA) >= lock_settings.wake_bytes;
	if (bpf_ringbuf_output(&ends, &end, sizeof(end), wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&dropped_waits, 1);
	bpf_map_delete_elem(&open_waits, &kernel_tid);
	return true;
}
