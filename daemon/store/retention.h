/* Removes whole segments, the oldest first. */
#pragma once

#include "store/database.h"

/* All three return how many profiles they removed, or an error. */

/* One segment that ended before the cutoff; `ret_segment` says which. */
int64_t retention_by_age(struct database *db, int64_t cutoff_ns, int64_t *ret_segment, struct error *err);

/* One segment, if the database holds more than this; never the newest. Else the file shrinks to fit. */
int64_t retention_by_size(struct database *db, uint64_t max_bytes, struct error *err);

/* One segment, to reuse its pages on a full disk; none if the file has this much unused room already. */
int64_t retention_make_room(struct database *db, uint64_t wanted_bytes, struct error *err);
