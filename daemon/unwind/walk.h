/* What the parts of the unwinder share while one stack is walked. */
#pragma once

#include "unwind/frame_state.h"
#include "unwind/go_step.h"
#include "unwind/site_cache.h"
#include "unwind/unwind.h"

/* What a step returns when it is not the last; otherwise it returns an `enum unwind_end`. */
enum {
	WALK_ON = -1
};

struct unwinder {
	struct site_cache cache;
	struct site_examiner examiner;
};

struct walk {
	struct unwinder *unwinder;
	const struct unwind_input *input;
	struct stack_copy stack;
	const struct frame_state *state;
	struct frame_state *caller; /* a step fills it in */
	struct go_walk go;
};

/* The site's rule is valid until the next call. Fails as source_fetch() does. */
static inline int walk_find_site(struct walk *walk, const struct code *code, enum site_question question,
                                 uint64_t runtime_address, struct site *ret)
{
	struct unwinder *unwinder = walk->unwinder;
	uint64_t elf_address = runtime_address - code->bias;
	struct site_key key = { code->object_id, elf_address << 2 | question };

	if (site_cache_get(&unwinder->cache, key, ret))
		return 0;
	int r = site_examine(&unwinder->examiner, code, question, elf_address, ret);
	if (r == 0)
		site_cache_put(&unwinder->cache, key, ret);
	return r;
}

/* For the errors of step_by_rule(), go_step() and source_fetch(). */
static inline enum unwind_end walk_end_for_error(int error)
{
	switch (error) {
	case -EAGAIN:
		return UNWIND_PENDING;
	case -EIO:
		return UNWIND_UNREADABLE_FILE;
	case -EFAULT:
		return UNWIND_STACK_CUT;
	case -EXDEV:
		return UNWIND_NO_GOROUTINE;
	case -ENODATA:
		return UNWIND_NO_RULE;
	default:
		return UNWIND_BAD_RULE;
	}
}
