/* Evaluates the DWARF expressions of call frame information. */
#pragma once

#include "base/cursor.h"
#include "unwind/frame_state.h"

/*
 * `first` is pushed beforehand unless it is NULL. Fails with -EFAULT for memory that was not copied,
 * -ENODATA for a register that is not known, or -EBADMSG.
 */
int expression_evaluate(struct cursor code, const struct frame_state *state, const struct stack_copy *stack,
                        const uint64_t *first, uint64_t *ret);
