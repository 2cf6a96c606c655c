/* `heap` for native programs: what their allocators hand out, and what of that is still live. */
#pragma once

#include "pipeline/sources/source.h"

extern const struct type_source_kind heap_source;
