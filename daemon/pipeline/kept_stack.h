/* A stack that outlives its sample, such as that of a sleeping thread or of a live allocation. */
#pragma once

#include "pipeline/interval.h"

struct placed_frame {
	struct frame *frame;
	uint64_t bias; /* of its module in the process */
};

/* It holds references to its process and to what keeps its frames alive. */
struct kept_stack {
	unsigned references;
	struct process *process;
	uint64_t cgroup_id;
	struct sample_key key; /* its thread, names and end */
	size_t count;
	struct placed_frame frames[]; /* the leaf first */
};

/* Returns NULL when out of memory. */
struct kept_stack *kept_stack_new(struct process *process, uint64_t cgroup_id, struct sample_key key,
                                  const struct placed_frame *frames, size_t count);
struct kept_stack *kept_stack_ref(struct kept_stack *stack);
void kept_stack_unref(struct kept_stack *stack);
DEFINE_SCOPED(struct kept_stack *, kept_stack_unref)
