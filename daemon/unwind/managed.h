/* How a language runtime takes over the frames that it knows. */
#pragma once

#include "unwind/frame_state.h"
#include "unwind/unwind.h"

struct managed_step {
	const struct code *code; /* at the frame's address */
	const struct stack_copy *stack;
	const struct frame_state *state;
	struct frame_state *caller; /* to fill in */
	struct unwind_frame *frame; /* its `named` may be set, whatever is returned */
};

/* What a step returns; or an enum unwind_end if the walk ends here, UNWIND_PENDING among them. */
enum {
	MANAGED_STEPPED = -1, /* `caller` is filled in, and is further up the stack */
	MANAGED_PASS = -2,    /* the frame is unwound as any other */
};
