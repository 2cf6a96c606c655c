/* A copy of this process's own stack, taken at a known depth of recursion. */
#pragma once

#include "unwind/address_space.h"

struct saved_stack {
	struct address_space space;
	struct memory_window window;
	struct unwind_input input;
	uint8_t bytes[1 << 20];
};

/* The leaf is followed by `depth` frames of saved_stack_recurse(). Aborts on failure. */
struct saved_stack *saved_stack_new(unsigned depth);
void saved_stack_free(struct saved_stack *stack);
DEFINE_SCOPED(struct saved_stack *, saved_stack_free)

unsigned saved_stack_recurse(struct saved_stack *stack, unsigned depth);
