/* The list of collectors, each with a name and a position of its own. */
#pragma once

#include "ship/destination.h"

/* All zeros is an empty list. */
struct destinations {
	struct destination *items;
	size_t count, capacity;
};

void destinations_done(struct destinations *destinations);

/*
 * Moves a finished destination into the list, and leaves it empty in any case. -EINVAL: its name is
 * there already, or its identity is and it has no name of its own.
 * Names that were supplied are made distinct with a number.
 */
int destinations_add(struct destinations *destinations, struct destination *destination, struct error *err);

/* A parser for `struct option`: adds KIND=URL to a `struct destinations`. */
int option_push(const char *value, void *field, struct error *err);
