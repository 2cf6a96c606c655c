/* One step through Go code, whose callers may be on another of the thread's stacks. */
#pragma once

#include "unwind/frame_state.h"
#include "unwind/go_site.h"

/* Lasts for one stack. */
struct go_walk {
	const struct go_thread *thread; /* NULL if the sampler could not tell */
	const struct stack_copy *stack;
	uint64_t goroutine_sp, system_sp; /* where each stack goes on when the walk comes to it */
	enum go_role callee_role;
	unsigned release; /* of the last Go code met, or 0 */
	bool has_hidden_frames;
};

struct go_walk go_walk_start(const struct go_thread *thread, const struct stack_copy *stack);

enum {
	GO_STEP_WHOLE = 1 /* there is no caller */
};

/*
 * For a site of kind SITE_GO. Marks the frame if Go's own profiles hide it. Fails as step_by_rule()
 * and the code's source do, and with -EXDEV if the caller is on a stack that the sample lacks.
 */
int go_step(struct go_walk *walk, const struct code *code, const struct site *site,
            const struct frame_state *state, struct frame_state *caller, struct unwind_frame *frame);

/* Takes the hidden frames out of the result, and notes the release in it. */
void go_walk_finish(const struct go_walk *walk, struct unwind_result *result);
