/* The calls under way in a single-stepped thread, told by their effects alone, so that no decoder is trusted.
 */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <sys/user.h>

#include "base/array.h"

#include "registers.h"

struct call {
	uint64_t slot; /* the call is over when the stack pointer has passed it */
	uint64_t frame_address;
};

struct thread {
	uint64_t pc, sp, stack_end;
	bool is_entering_handler;
	ARRAY(struct call) calls;
};

static inline void push_call(struct thread *thread, uint64_t slot, uint64_t frame_address)
{
	if (array_push(&thread->calls, (struct call){ slot, frame_address }) < 0)
		abort();
}

#if defined(__x86_64__)
#include "stepping_x86_64.h"
#else
#include "stepping_arm64.h"
#endif
