/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The processes for which the rules do not want this program's types. Their memory is not read. */
#pragma once

#include "rates.h"

/* By rate key. An entry that is pushed out costs one sample, at which the daemon puts it back. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_RATES);
	__type(key, __u64);
	__type(value, __u8);
} unwanted SEC(".maps");

static __always_inline bool is_unwanted(__u64 rate_key)
{
	return rate_key && bpf_map_lookup_elem(&unwanted, &rate_key);
}
