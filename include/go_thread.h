/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the Go runtime held about a thread at the moment of a sample. */
#pragma once

#include <linux/types.h>

enum {
	GO_MAX_LABELS = 16,
	GO_MAX_LABEL_TEXT_BYTES = 255, /* a longer value is cut; a label with a longer key is left out */
	GO_MAX_LABEL_BYTES = 4096,
};

struct go_stack {
	__u64 low, high;
	__u64 saved_sp; /* where it was when the thread last left it */
};

enum go_label_form {
	GO_LABELS_NONE,
	GO_LABELS_IN_MAP,
	GO_LABELS_IN_SLICE,
};

struct go_thread {
	struct go_stack system;    /* g0's, on which the scheduler, the collector and C code run */
	struct go_stack goroutine; /* zeros if the thread has none */
	__u64 goroutine_saved_pc;
	__u64 goroutine_saved_link; /* where the processor has a link register */

	/* Where the labels were found and in which form, for the daemon to check against the release. */
	__u16 labels_offset;
	__u16 label_form; /* enum go_label_form */
	__u16 label_count;
	__u16 label_bytes;
	/* Each label is the size of its key and of its value, a byte each, and then both texts. */
	__u8 labels[];
};

static inline __u64 go_thread_size(const struct go_thread *thread)
{
	return sizeof(*thread) + thread->label_bytes;
}

static inline int go_stack_holds(const struct go_stack *stack, __u64 sp)
{
	return stack->low < sp && sp <= stack->high;
}
