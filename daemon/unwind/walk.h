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
	uint64_t debt_bytes; /* what recent stacks have cost beyond their share */
};

struct walk {
	struct unwinder *unwinder;
	const struct unwind_input *input;
	struct stack_copy stack;
	const struct frame_state *state;
	struct frame_state *caller; /* a step fills it in */
	bool used_unwind_data;      /* in the last step, and not that of a signal frame */
	struct go_walk go;
	uint64_t bytes_read;
};

/* An object's code whose reads are charged to a walk. */
struct metered_code {
	struct source source;
	const struct source *inner;
	struct walk *walk;
	struct code code;
};

/* Ends a walk. What it has cost limits those that follow. */
void walk_settle_cost(const struct walk *walk);

/* Returns -E2BIG if the walk has spent its share already. */
int walk_meter_code(struct walk *walk, const struct code *code, struct metered_code *ret);

int walk_examine_site(struct walk *walk, const struct code *code, enum site_question question,
                      uint64_t elf_address, struct site *ret);

/* The site's rule is valid until the next call. Fails as source_fetch() and walk_meter_code() do. */
static inline int walk_find_site(struct walk *walk, const struct code *code, enum site_question question,
                                 uint64_t runtime_address, struct site *ret)
{
	uint64_t elf_address = runtime_address - code->bias;

	if (site_cache_get(&walk->unwinder->cache, site_key_of(code, question, elf_address), ret))
		return 0;
	return walk_examine_site(walk, code, question, elf_address, ret);
}

/* For the errors of step_by_rule(), go_step() and walk_find_site(). */
enum unwind_end walk_end_for_error(int error);
