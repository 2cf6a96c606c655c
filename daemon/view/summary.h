/* The short Self/Total table with which a recording ends. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/*
 * Prints the `rows` functions with the most self time by the default sample type, then a few more
 * by total time, and says how many are left. An empty profile prints nothing. Returns 0 or -ENOMEM.
 */
int summary_print_top_functions(FILE *out, const struct profile *profile, size_t rows);

/*
 * Likewise for a profile of waiting, where the leaves are all alike: the time in the kernel and the C
 * library, or in Go's runtime, goes to their callers. The heading is the type's name, with the share of each
 * thread state.
 */
int summary_print_waiting(FILE *out, const char *type, const struct profile *profile, size_t rows);

/* Two tables for a profile of the type `heap`: what was allocated, and what is still live. */
int summary_print_heap(FILE *out, const struct profile *profile, size_t rows);
