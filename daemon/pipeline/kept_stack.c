#include "pipeline/kept_stack.h"

struct kept_stack *kept_stack_new(struct process *process, uint64_t cgroup_id, struct sample_key key,
                                  const struct placed_frame *frames, size_t count)
{
	struct kept_stack *stack = malloc(sizeof(*stack) + count * sizeof(*frames));

	if (!stack)
		return NULL;
	*stack = (struct kept_stack){ 1, process_ref(process), cgroup_id, key, count };
	for (size_t i = 0; i < count; i++) {
		stack->frames[i] = frames[i];
		module_ref(name_cache_ref(frames[i].frame->cache)->module);
	}
	return stack;
}

struct kept_stack *kept_stack_ref(struct kept_stack *stack)
{
	stack->references++;
	return stack;
}

void kept_stack_unref(struct kept_stack *stack)
{
	if (!stack || --stack->references)
		return;
	for (size_t i = 0; i < stack->count; i++) {
		struct name_cache *cache = stack->frames[i].frame->cache;

		module_unref(cache->module);
		name_cache_unref(cache);
	}
	process_unref(stack->process);
	free(stack);
}
