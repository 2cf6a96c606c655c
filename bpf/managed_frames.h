/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Lets the process's language runtime add one SECTION_MANAGED to the draft. */
#pragma once

#include "draft.h"

/* By program key. Entries of processes that have ended are pushed out in time. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_MANAGED_PROGRAMS);
	__type(key, __u64);
	__type(value, struct managed_program);
} managed_programs SEC(".maps");

/* Returns whether the daemon is to be woken, to read what may not last. */
__noinline int add_managed_frames(__u64 program_key)
{
	const struct managed_program *program = bpf_map_lookup_elem(&managed_programs, &program_key);

	switch (program ? program->kind : MANAGED_NONE) {
	default:
		return false;
	}
}
