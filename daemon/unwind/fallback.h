/* Steps that no unwind data vouches for. Each returns WALK_ON on evidence, and UNWIND_NO_RULE without. */
#pragma once

#include "unwind/walk.h"

/* The rule must lead to an address that follows a call. */
int fallback_by_inferred_rule(struct walk *walk, const struct frame_rule *rule);
int fallback_by_frame_pointer(struct walk *walk);

/* For a frame whose unwind data has led nowhere: goes by what its instructions do up to their return. */
int fallback_despite_unwind_data(struct walk *walk);

/* By the frame pointer. If generated code has left its caller's in place, finds that caller. */
int fallback_from_generated_code(struct walk *walk);

/*
 * For code in a file from which no rule could be read. Looks near the top of the stack for the return
 * address of a call to this very function, and failing that goes by a frame pointer that may be its own.
 */
int fallback_by_search(struct walk *walk, const struct code *code, uint64_t *function_start);
