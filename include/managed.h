/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the sampler is told of a process whose language runtime has state that must be read at the sample. */
#pragma once

#include <linux/types.h>

#include "seen.h"

enum {
	MAX_MANAGED_PROGRAMS = 2048,
	MANAGED_SETTINGS_WORDS = 24,
	MAX_MANAGED_BYTES = 24576, /* of a sample's section */
};

enum managed_kind {
	MANAGED_NONE,
};

struct managed_program {
	__u64 kind;                             /* enum managed_kind */
	__u64 settings[MANAGED_SETTINGS_WORDS]; /* laid out by that runtime */
};

/* Stands for one run of one program. */
static inline __u64 program_key_of(__u32 pid, __u64 start_time_ns, __u64 exec_count)
{
	return seen_mix(seen_mix(seen_mix(0, pid), start_time_ns), exec_count);
}
