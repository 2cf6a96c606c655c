/* Finds out whether a destination works. */
#pragma once

#include "ship/destination.h"

/*
 * Sends, once, a CPU profile of one sample for the service everprof-doctor; an empty request would
 * pass where nothing can be stored. `detail` says what came of it in either case, with no secret.
 * `*ret_remedy` gets static text, or NULL.
 */
bool destination_try(const struct destination *destination, struct error *detail, const char **ret_remedy);
