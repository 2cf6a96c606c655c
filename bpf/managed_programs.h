/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the daemon has found out about the programs that have a language runtime. */
#pragma once

#include "kernel.h"
#include "managed.h"

/* By the key of a program or of an executable's name. Entries that are not used are pushed out in time. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_MANAGED_PROGRAMS);
	__type(key, __u64);
	__type(value, struct managed_program);
} managed_programs SEC(".maps");
