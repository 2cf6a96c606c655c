/* Steps that no unwind data vouches for. Each returns WALK_ON only on evidence, and UNWIND_NO_RULE without.
 */
#pragma once

#include "unwind/walk.h"

/* The rule must lead to an address that follows a call. */
int fallback_by_inferred_rule(struct walk *walk, const struct frame_rule *rule);
int fallback_by_frame_pointer(struct walk *walk);

/* Looks near the top of the stack for the return address of a call to this very function. */
int fallback_by_call_target(struct walk *walk, const struct code *code, uint64_t *ret_function_start);
