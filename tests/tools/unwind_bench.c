/* Prints the CPU time that unwinding takes for each frame, with the rules cached and without. */
#include <time.h>

#include "unwind/saved_stack.h"

enum {
	DEPTH = 20,
	ROUNDS = 200000,
};

static double cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(void)
{
	static struct unwind_result result;
	scoped(saved_stack_free) struct saved_stack *stack = saved_stack_new(DEPTH);
	scoped(unwinder_free) struct unwinder *unwinder = unwinder_new();

	double start = cpu_ns();
	for (int i = 0; i < ROUNDS; i++)
		unwind_stack(unwinder, &stack->input, &result);
	printf("%.0f ns for a cached frame\n", (cpu_ns() - start) / ROUNDS / (double)result.count);

	const struct mapped_code *libc = result.frames[result.count - 2].owner;
	struct function_extent extent;
	struct frame_rule rule;
	start = cpu_ns();
	for (int i = 0; i < ROUNDS; i++)
		object_find_rule(libc->code.object, libc->code.source,
		                 libc->start - libc->code.bias + random() % (libc->end - libc->start),
		                 &extent, &rule);
	printf("%.0f ns to look up a rule in %s\n", (cpu_ns() - start) / ROUNDS, libc->path);
	return result.end != UNWIND_WHOLE;
}
