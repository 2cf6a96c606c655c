/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A uprobe's program stays on its CPU but can be preempted, so it must claim that CPU's draft. */
#pragma once

#include "kernel.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} draft_claims SEC(".maps");

/* Fails if a preempted thread has it. */
static __always_inline bool draft_claim(void)
{
	__u64 *claim = bpf_map_lookup_elem(&draft_claims, &(__u32){ 0 });

	return claim && __sync_val_compare_and_swap(claim, 0, 1) == 0;
}

static __always_inline void draft_release(void)
{
	__u64 *claim = bpf_map_lookup_elem(&draft_claims, &(__u32){ 0 });

	if (claim)
		*claim = 0;
}
