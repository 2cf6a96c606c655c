/* Where in a function's code a probe counts each call once. */
#pragma once

#include "base/cursor.h"
#include "symbol/functions.h"

/* With FUNCTION_FIT, the place is so many bytes into the code. */
enum function_fitness probe_place_find(struct cursor code, bool is_go, size_t *ret_skipped);

/* For each kind of processor: what comes before the place, and whether the kernel can probe what is there. */
size_t probe_place_skipped_bytes(struct cursor code, bool is_go);
bool probe_place_is_safe(struct cursor code);
