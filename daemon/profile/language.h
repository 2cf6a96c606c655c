/*
 * The language of a frame that is in no file. pprof has no field for it, so such a frame belongs to an
 * empty mapping that is named for its kind and language, as in "[interpreted:python]" and "[jit:java]".
 */
#pragma once

#include "profile/profile.h"

/* `language` is a word in lower case. Returns the mapping's ID. */
uint32_t profile_add_language_mapping(struct profile *profile, enum frame_kind kind, const char *language);
