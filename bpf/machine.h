/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the BPF programs know about the processor. x86_64.h says what each name means. */
#pragma once

#include <linux/types.h>

/* What a probe sees of a function that has just been called, or is returning. */
struct probed_call {
	__u64 pc, sp, goroutine;
	__u64 arguments[3], result;
};

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#include "x86_64.h"
#else
#include "arm64.h"
#endif
