/* Names for a profile that came with bare addresses, as those of gperftools do, from this machine's files. */
#pragma once

#include "profile/profile.h"

/*
 * Replaces *profile, which was read from `path`, with a copy that has the names that can be found.
 * A binary serves only if it has the mapping's build ID or, for want of one, has not changed since
 * `path` was written. The others get a warning. Blocks; does nothing to a profile that has its names.
 */
int local_names_add(struct profile **profile, const char *path, struct error *err);
