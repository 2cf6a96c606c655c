/* The names of collectors that keep profiles as series, in the manner of Prometheus. */
#pragma once

#include "ship/protocol.h"

enum {
	SERIES_MAX_NAME_BYTES = 1024,
	SERIES_MAX_VALUE_BYTES = 2048,
};

/* Characters other than letters and digits become '_', and a leading digit gets one in front. */
void series_make_name(char name[SERIES_MAX_NAME_BYTES + 1], const char *text);

/* Copies as many whole characters as fit in `size` bytes with the NUL. */
void series_shorten(char *out, size_t size, const char *text);

/*
 * Adds __name__ and the shipment's labels under valid names until there are `limit` in all, the most
 * telling first. Returns 0 or -ENOMEM.
 */
int series_add_labels(struct labels *series, const struct shipment *shipment, size_t limit);

/* Adds one under a valid name, unless that name is taken or is the collector's own (__*). */
int series_add_label(struct labels *series, const char *key, const char *value);

/*
 * Calls `add` for each label in the order in which they should be kept where there is little room:
 * those that tell processes apart, those whose names need no mending, the rest. It may meet one twice.
 */
int series_each_by_rank(const struct labels *labels,
                        int (*add)(void *context, const char *key, const char *value), void *context);
