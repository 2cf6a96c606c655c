/* What the child remembers of the files that it was asked about, within its budget. */
#pragma once

#include "base/map.h"
#include "symbol/child/file_names.h"

struct file_cache {
	struct budget budget;
	struct map files;
	int64_t used_ns;
};

struct file_names *file_cache_use(struct file_cache *cache, uint64_t file_id);
void file_cache_forget(struct file_cache *cache, uint64_t file_id);

/* For struct budget. The context is the cache, which keeps the file that was used last. */
void file_cache_make_room(void *context, uint64_t most_used_bytes);

/* Between questions: drops what has not been used lately, and makes room for the next file. */
void file_cache_trim(struct file_cache *cache);
