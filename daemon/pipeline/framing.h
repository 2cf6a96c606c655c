/* Turns a sample's kernel addresses and unwound frames into frames that get names. */
#pragma once

#include "pipeline/kept_stack.h"
#include "unwind/unwind.h"

enum {
	MAX_KERNEL_STACK_FRAMES = 128,
	MAX_STACK_FRAMES = MAX_KERNEL_STACK_FRAMES + UNWIND_MAX_FRAMES + 2, /* a placeholder at each end */
};

/* The leaf comes first. Returns how many there are, which is 0 only when out of memory. */
size_t frames_of_sample(struct names *names, const struct sample *sample, const struct unwind_result *unwound,
                        struct placed_frame frames[MAX_STACK_FRAMES]);

/* The root of a stack that is not whole. Returns NULL when out of memory. */
struct frame *truncation_marker(struct names *names, enum unwind_end end);
