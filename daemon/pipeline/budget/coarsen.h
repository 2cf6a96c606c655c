/* What is left of a sample under memory pressure. Its weight always stays. */
#pragma once

#include "pipeline/budget/pressure.h"
#include "pipeline/kept_stack.h"
#include "unwind/unwind.h"

/* How many frames of a stack are kept, from the leaf on. */
size_t coarse_depth(enum pressure_level level, const struct placed_frame *frames, size_t count);

/* Cuts off frames before they are given names that nothing would use. */
void coarsen_unwound(enum pressure_level level, const struct sample *sample, struct unwind_result *result);

/* Clears the labels that the level gives up. */
void coarsen_key(enum pressure_level level, struct sample_key *key);
