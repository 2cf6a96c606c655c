#include "unwind/saved_stack.h"

#include <ucontext.h>

#include "base/arith.h"

__attribute__((noinline)) static void save(struct saved_stack *stack)
{
	static const int slots[REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};
	ucontext_t context = { 0 };

	getcontext(&context);
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		stack->input.registers.values[i] = context.uc_mcontext.gregs[slots[i]];

	uint64_t sp = stack->input.registers.values[REGISTER_SP];
	uint64_t size = min(address_space_mapping_end(&stack->space, sp) - sp, sizeof(stack->bytes));
	stack->window = (struct memory_window){ sp, address_space_read(&stack->space, sp, stack->bytes, size),
		                                stack->bytes };
}

__attribute__((noinline)) unsigned saved_stack_recurse(struct saved_stack *stack, unsigned depth)
{
	volatile unsigned kept = depth;

	if (depth > 1)
		saved_stack_recurse(stack, depth - 1);
	else
		save(stack);
	return kept;
}

struct saved_stack *saved_stack_new(unsigned depth)
{
	struct saved_stack *stack = calloc(1, sizeof(*stack));

	if (!stack)
		abort();
	stack->space.pid = getpid();
	stack->input = (struct unwind_input){
		.windows = &stack->window,
		.window_count = 1,
		.find_code = address_space_find_code,
		.context = &stack->space,
	};
	saved_stack_recurse(stack, depth);
	return stack;
}

void saved_stack_free(struct saved_stack *stack)
{
	address_space_done(&stack->space);
	free(stack);
}
