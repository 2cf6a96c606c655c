/* From a frame of generated code to its caller. */
#pragma once

#include "runtime/jit/table.h"
#include "unwind/managed.h"

/* Returns MANAGED_PASS where the frame pointer is all there is to go by. */
int jit_step(const struct jit_placement *placement, const struct managed_step *step);

/* The rest depends on the processor. */

/* What a function's instructions say, for when it has no unwind data. The first returns a count. */
size_t jit_find_frameless(struct cursor instructions, uint32_t offsets[JIT_MAX_FRAMELESS]);
bool jit_starts_with_frame(struct cursor instructions);

/* For the few instructions at which a function that keeps a frame pointer has its caller's. */
bool jit_find_edge_rule(const struct jit_code *code, uint64_t offset, struct frame_rule *ret);

/* For the code of this size by which CPython's `-X perf` gives each function a frame. */
struct frame_rule jit_trampoline_rule(const struct frame_state *state, uint64_t offset, uint64_t size);
