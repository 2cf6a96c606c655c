/*
 * A function without a symbol is named by its address, which means nothing in another build. For a
 * comparison, those of an object that is not the same build on both sides become one function.
 */
#pragma once

#include "profile/profile.h"

/* The build IDs on one side of a comparison. Release with intern_done(). Returns 0 or -ENOMEM. */
int stripped_collect_builds(struct intern *builds, const struct profile *profile);

/* A copy in which such functions are named like `libfoo.so (no symbols)`, unless their build is in
 * `other_side`. */
int stripped_merge_other_builds(const struct profile *profile, const struct intern *other_side,
                                struct profile **ret, struct error *err);
