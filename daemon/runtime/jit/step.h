/* From a frame of generated code to its caller. */
#pragma once

#include "runtime/jit/table.h"
#include "unwind/managed.h"

/* Returns MANAGED_PASS where the frame pointer is all there is to go by. */
int jit_step(const struct jit_placement *placement, const struct managed_step *step);

/* What a function's instructions say, for when it has no unwind data. The first returns a count. */
size_t jit_find_frameless(struct cursor instructions, uint32_t offsets[JIT_MAX_FRAMELESS]);
bool jit_starts_with_frame(struct cursor instructions);
