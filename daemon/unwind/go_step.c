#include "unwind/go_step.h"

#include "unwind/go_frame.h"
#include "unwind/step.h"

#include "go_thread.h"

enum {
	WORD = sizeof(uint64_t),
	MSTART_SEARCH_WORDS = 12,
	MAX_C_CALL_FRAME_BYTES = 80,
};

struct step {
	struct go_walk *walk;
	const struct code *code;
	const struct frame_rule *rule;
	const struct frame_state *state;
	struct frame_state *caller;
	uint64_t sp;
	uint64_t function_start; /* a runtime address */
};

struct go_walk go_walk_start(const struct go_thread *thread, const struct stack_copy *stack)
{
	return (struct go_walk){ .thread = thread,
		                 .stack = stack,
		                 .goroutine_sp = thread ? thread->goroutine.saved_sp : 0,
		                 .system_sp = thread ? thread->system.saved_sp : 0 };
}

static bool is_on_goroutine(const struct go_walk *walk, uint64_t sp)
{
	return walk->thread && go_stack_holds(&walk->thread->goroutine, sp);
}

/* Follows the function's rule as if its frame were at `sp`. */
static int step_from(const struct step *step, uint64_t sp)
{
	struct frame_state moved = *step->state;

	moved.values[REGISTER_SP] = sp;
	return step_by_rule(step->rule, &moved, step->walk->stack, step->caller);
}

static void continue_at(const struct step *step, uint64_t pc, uint64_t sp, bool is_interrupted)
{
	*step->caller = (struct frame_state){ .values = { [REGISTER_PC] = pc, [REGISTER_SP] = sp },
		                              .known = REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP),
		                              .is_interrupted = is_interrupted };
}

/* The function that the goroutine was left in may have no frame, and its return address in a register. */
static void continue_in_goroutine(const struct step *step, uint64_t sp, bool is_interrupted)
{
	const struct go_thread *thread = step->walk->thread;

	continue_at(step, thread->goroutine_saved_pc, sp, is_interrupted);
	if (HAS_LINK_REGISTER) {
		step->caller->values[REGISTER_LINK] =
			thread->goroutine_saved_link ?: step->state->values[REGISTER_LINK];
		step->caller->known |= REGISTER_BIT(REGISTER_LINK);
	}
}

/* The functions that switch stacks never return, so they make calls without saving the link register. */
static bool has_lost_link(const struct step *step)
{
	if (!HAS_LINK_REGISTER)
		return false;

	uint64_t link = step->state->values[REGISTER_LINK], pc = step->state->values[REGISTER_PC];
	return !frame_state_knows(step->state, REGISTER_LINK) || (step->function_start < link && link <= pc);
}

/* For mcall and morestack while they are still on the goroutine's stack. */
static int step_before_switch(const struct step *step)
{
	if (!has_lost_link(step))
		return step_from(step, step->sp);
	continue_in_goroutine(step, step->sp, false);
	return 0;
}

/* The site that a word would return to in this object. The rule is valid while `storage` is. */
static int examine_return(const struct step *step, uint64_t word, struct frame_rule *storage,
                          struct site *ret)
{
	return go_site_examine(step->code, word - step->code->bias, false, storage, ret);
}

/*
 * Each switch to the system stack starts anew just below the frames of the thread's start, so no
 * return address leads there. They are missing if C code, calling back, has the stack in use.
 */
static int step_to_thread_start(const struct step *step)
{
	uint64_t word;

	for (uint64_t at = step->sp; at - step->sp < MSTART_SEARCH_WORDS * (uint64_t)WORD; at += WORD) {
		struct frame_rule rule;
		struct site site;

		if (!stack_read(step->walk->stack, at, &word))
			break;
		int r = examine_return(step, word, &rule, &site);
		if (r < 0 && r != -ENOENT)
			return r;
		if (r == 0 && site.go_role == GO_ROLE_MSTART) {
			continue_at(step, word, at + WORD, false);
			return 0;
		}
	}
	return GO_STEP_WHOLE;
}

/* For a function whose frame stayed on the goroutine's stack while it went on on the system stack. */
static int step_back_to_goroutine(const struct step *step)
{
	const struct go_walk *walk = step->walk;

	if (!walk->thread)
		return -EXDEV;
	if (!walk->thread->goroutine.high)
		return step_to_thread_start(step);
	return is_on_goroutine(walk, walk->goroutine_sp) ? step_from(step, walk->goroutine_sp) : -EXDEV;
}

static int step_systemstack(const struct step *step)
{
	/* Called on the system stack, it jumps to its argument, and so can only be seen as the leaf. */
	if (step->walk->thread && step->state->is_interrupted && step->sp != step->walk->system_sp)
		return step_from(step, step->sp);
	return step_back_to_goroutine(step);
}

/* It never returns: the goroutine is resumed in the function that ran short of stack. */
static int step_morestack(const struct step *step, struct unwind_frame *frame)
{
	const struct go_walk *walk = step->walk;
	struct frame_rule rule;
	struct site site;

	if (!walk->thread)
		return -EXDEV;
	if (!is_on_goroutine(walk, walk->goroutine_sp))
		return step_to_thread_start(step);
	/* Such a function has no frame yet. If this one has, the scheduler has picked another goroutine. */
	int r = examine_return(step, walk->thread->goroutine_saved_pc, &rule, &site);
	if (r < 0 && r != -ENOENT)
		return r;
	if (r == 0 && rule.cfa.offset != CALL_PUSHED_BYTES)
		return step_to_thread_start(step);

	continue_in_goroutine(step, walk->goroutine_sp, false);
	frame->is_hidden = true;
	return 0;
}

static int step_call_of_c(const struct step *step)
{
	const struct go_walk *walk = step->walk;
	uint64_t sp = go_frame_sp_before_c_call(walk->stack, step->sp);

	if (sp)
		return step_from(step, sp);
	if (walk->thread && step->state->is_interrupted &&
	    walk->system_sp - step->sp > MAX_C_CALL_FRAME_BYTES)
		return step_from(step, step->sp);
	return step_back_to_goroutine(step);
}

/*
 * cgocallback has a frame on both stacks. The one on the system stack leads to the C code and holds
 * the previous saved stack pointer. The one on the goroutine's seems to be called from where the
 * goroutine left for C, which serves if there is no copy of the system stack.
 */
static int step_call_from_c(const struct step *step)
{
	struct go_walk *walk = step->walk;
	uint64_t system_sp = walk->system_sp;

	if (is_on_goroutine(walk, step->sp) &&
	    stack_read(walk->stack, system_sp + GO_CALLBACK_SAVED_SP_AT, &walk->system_sp)) {
		walk->goroutine_sp = step->sp + step->rule->cfa.offset;
		return step_from(step, system_sp);
	}
	int r = step_from(step, step->sp);
	if (!walk->thread || is_on_goroutine(walk, step->sp))
		step->caller->is_interrupted = true;
	return r;
}

static int step_gogo(const struct step *step)
{
	if (!step->walk->thread)
		return -EXDEV;
	if (!is_on_goroutine(step->walk, step->sp))
		return has_lost_link(step) ? -ENODATA : step_from(step, step->sp);
	continue_in_goroutine(step, step->sp, true);
	return 0;
}

static int step_by_role(const struct step *step, enum go_role role, struct unwind_frame *frame)
{
	bool has_switched = !is_on_goroutine(step->walk, step->sp);
	int r;

	switch (role) {
	case GO_ROLE_SYSTEMSTACK:
		return has_switched ? step_systemstack(step) : step_from(step, step->sp);
	case GO_ROLE_MORESTACK:
		return has_switched ? step_morestack(step, frame) : step_before_switch(step);
	case GO_ROLE_CALL_OF_C:
		return has_switched ? step_call_of_c(step) : step_from(step, step->sp);
	case GO_ROLE_MCALL: /* the goroutine has been given up, so the scheduler's time is not its own */
		if (!step->walk->thread && step->state->is_interrupted)
			return -EXDEV;
		return has_switched ? step_to_thread_start(step) : step_before_switch(step);
	case GO_ROLE_CALL_FROM_C:
		return step_call_from_c(step);
	case GO_ROLE_GOGO:
		return step_gogo(step);
	case GO_ROLE_CLONE: /* the new thread's stack is the second argument */
		return step->sp == step->state->values[REGISTER_SECOND_ARGUMENT] ? GO_STEP_WHOLE
		                                                                 : step_from(step, step->sp);
	case GO_ROLE_MOVES_SP:
		r = step_from(step, step->sp);
		return r == -EFAULT && !step->walk->thread ? -EXDEV : r;
	default:
		return step_by_rule(step->rule, step->state, step->walk->stack, step->caller);
	}
}

int go_step(struct go_walk *walk, const struct code *code, const struct site *site,
            const struct frame_state *state, struct frame_state *caller, struct unwind_frame *frame)
{
	const struct step step = { walk,
		                   code,
		                   site->rule,
		                   state,
		                   caller,
		                   state->values[REGISTER_SP],
		                   site->function_start + code->bias };

	walk->release = go_table_build_info(object_go_table(code->object))->release;
	if (site->rule->is_outermost)
		return GO_STEP_WHOLE;
	int r = step_by_role(&step, site->go_role, frame);
	if (r == 0 && site->go_role == GO_ROLE_WRAPPER && walk->callee_role != GO_ROLE_PANIC)
		frame->is_hidden = true;
	walk->has_hidden_frames |= frame->is_hidden;
	walk->callee_role = site->go_role;
	return r;
}

void go_walk_finish(const struct go_walk *walk, struct unwind_result *result)
{
	size_t kept = 0;

	result->go_release = walk->release;
	if (!walk->has_hidden_frames)
		return;
	for (size_t i = 0; i < result->count; i++)
		if (!result->frames[i].is_hidden || i + 1 == result->count)
			result->frames[kept++] = result->frames[i];
	result->count = kept;
}
