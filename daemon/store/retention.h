/* Keeps the store within its limits and its disk, by removing whole segments, the oldest first. */
#pragma once

#include "store/database.h"

/*
 * Claims disk space for the database to grow by, or else keeps it from growing. Pages that reach the
 * log but find no room in the database would jam the log, and then nothing could even be removed.
 */
int retention_reserve(struct database *db, uint64_t bytes, struct error *err);

/* The following return how many profiles they removed, or an error. */

/* One segment that ended before the cutoff; `ret_segment` says which. */
int64_t retention_by_age(struct database *db, int64_t cutoff_ns, int64_t *ret_segment, struct error *err);

/* One segment, if the database holds more than this; never the newest. Else the file shrinks to fit. */
int64_t retention_by_size(struct database *db, uint64_t max_bytes, struct error *err);

/* One segment, to reuse its pages on a full disk; none if the file has this much unused room. No segment may
 * be open. */
int64_t retention_make_room(struct database *db, uint64_t wanted_bytes, struct error *err);
