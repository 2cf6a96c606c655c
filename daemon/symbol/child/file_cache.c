#include "symbol/child/file_cache.h"

#include <malloc.h>

#include "base/arith.h"
#include "base/clock.h"
#include "symbol/child/must.h"

struct cached_file {
	struct file_names *names;
	int64_t used_ns;
};

struct file_names *file_cache_use(struct file_cache *cache, uint64_t file_id)
{
	struct cached_file *file = map_get(&cache->files, file_id);

	if (!file) {
		file = must_allocate(malloc(sizeof(*file)));
		file->names = file_names_new(&cache->budget);
		must_have_memory(map_put(&cache->files, file_id, file));
	}
	/* Strictly the latest, also by a coarse clock: the file in use must never be the one to go. */
	file->used_ns = cache->used_ns = max(monotonic_ns(), cache->used_ns + 1);
	return file->names;
}

static void cached_file_free(struct cached_file *file)
{
	if (file)
		file_names_free(file->names);
	free(file);
}

void file_cache_forget(struct file_cache *cache, uint64_t file_id)
{
	cached_file_free(map_remove(&cache->files, file_id));
}

static bool drop_if_unused_since(void *value, void *context)
{
	struct cached_file *file = value;
	bool unused = file->used_ns < *(const int64_t *)context;

	if (unused)
		cached_file_free(file);
	return unused;
}

static bool holds_more_than(const struct file_cache *cache, uint64_t bytes)
{
	if (budget_used_bytes(&cache->budget) <= bytes)
		return false;
	malloc_trim(0);
	return budget_used_bytes(&cache->budget) > bytes;
}

static const struct map_slot *least_recently_used(const struct file_cache *cache)
{
	const struct map_slot *oldest = NULL;

	map_each(slot, &cache->files) {
		const struct cached_file *file = slot->value;

		if (!oldest || file->used_ns < ((const struct cached_file *)oldest->value)->used_ns)
			oldest = slot;
	}
	return oldest;
}

void file_cache_make_room(void *context, uint64_t most_used_bytes)
{
	struct file_cache *cache = context;

	while (cache->files.count > 1 && holds_more_than(cache, most_used_bytes))
		file_cache_forget(cache, least_recently_used(cache)->key);
}

void file_cache_trim(struct file_cache *cache)
{
	int64_t since_ns = monotonic_ns() - CHILD_KEEP_SECONDS * SECOND_NS;
	size_t count = cache->files.count;

	map_remove_if(&cache->files, drop_if_unused_since, &since_ns);
	if (cache->files.count != count)
		malloc_trim(0);

	/* Some of the budget is kept free for reading, unless the file in use needs it. */
	file_cache_make_room(cache, cache->budget.limit_bytes / 8 * 7);
}
