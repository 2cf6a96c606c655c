/* pprof has no field for a frame's kind, so code that is in no file gets an empty mapping named for it. */
#pragma once

#include "profile/profile.h"

enum {
	PPROF_KIND_COUNT = FRAME_MARKER + 1
};

/* NULL for the kinds that can be told without one. */
static inline const char *pprof_kind_mapping(unsigned kind)
{
	return kind == FRAME_JIT ? "[jit]" : kind == FRAME_INTERPRETED ? "[interpreted]" : NULL;
}
