/* Sums of a closed segment's profiles, one for each process and series. */
#pragma once

#include "store/database.h"

/* Rolls up the newest segment that awaits it, other than the open one. Returns whether there was one. */
int rollup_next(struct database *db, int64_t open_segment, struct error *err);
