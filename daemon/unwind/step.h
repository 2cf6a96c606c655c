/* One step from a frame to its caller. */
#pragma once

#include "object/frame_rule.h"
#include "unwind/frame_state.h"

/* Fails as expression_evaluate() does, and with -EBADMSG if the step would make no progress. */
int step_by_rule(const struct frame_rule *rule, const struct frame_state *state,
                 const struct stack_copy *stack, struct frame_state *caller);
