/* One download from a debuginfod server into the cache. */
#pragma once

#include "symbol/download_cache.h"

/*
 * Blocks until it is done or `stop_fd` is readable (-ECANCELED). Returns -ENOENT if the server does not
 * have the file. Only a whole file with the right build ID is kept.
 */
int debuginfod_fetch(const char *server, const char *build_id, const struct download_cache *cache,
                     int stop_fd, struct error *err);
