/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "records.h"

#ifdef __bpf__
/* Constant to the verifier, which drops the code that these settings rule out. */
const volatile struct sampler_settings settings;

struct sampler_pace pace;
#endif

static inline __u64 at_most(__u64 value, __u64 limit)
{
	return value < limit ? value : limit;
}
