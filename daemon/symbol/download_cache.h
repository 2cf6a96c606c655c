/* A directory of downloaded debug files, BUILD_ID.debug, that stays under a quota. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct download_cache {
	char *path;
	int dir_fd;
	uint64_t quota_bytes;
};

/* Creates the directory if need be. A `path` of NULL and a quota of 0 mean the defaults. */
int download_cache_open(struct download_cache *cache, const char *path, uint64_t quota_bytes,
                        struct error *err);
void download_cache_done(struct download_cache *cache);

/* Removes the least recently used files until `bytes` more fit. Other files are neither counted nor removed.
 */
void download_cache_make_room(const struct download_cache *cache, uint64_t bytes);

/* Returns a file without a name, which leaves nothing behind unless it is committed. */
int download_cache_begin(const struct download_cache *cache);
int download_cache_commit(const struct download_cache *cache, int fd, const char *build_id);
