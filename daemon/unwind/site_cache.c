#include "unwind/site_cache.h"

#include <string.h>

#include "base/hash.h"

void site_cache_done(struct site_cache *cache)
{
	map_each(slot, &cache->rules)
		free(slot->value);
	map_done(&cache->rules);
}

/* The cache's own copy of a rule, or NULL. */
static const struct frame_rule *share_rule(struct site_cache *cache, const struct frame_rule *rule)
{
	uint64_t hash = hash_bytes(rule, sizeof(*rule));
	const struct frame_rule *shared = map_get(&cache->rules, hash);

	if (shared)
		return memcmp(shared, rule, sizeof(*rule)) == 0 ? shared : NULL;
	if (cache->rules.count == SITE_CACHE_MAX_RULES) {
		site_cache_done(cache);
		memset(cache, 0, sizeof(*cache));
	}

	scoped(free) struct frame_rule *copy = malloc(sizeof(*copy));
	if (!copy || map_put(&cache->rules, hash, copy) < 0)
		return NULL;
	*copy = *rule;
	return take(copy);
}

void site_cache_put(struct site_cache *cache, struct site_key key, const struct site *site)
{
	const struct frame_rule *rule = share_rule(cache, site->rule);
	struct cached_site *set = site_cache_set(cache, key);

	if (!rule)
		return;
	memmove(set + 1, set, (SITE_CACHE_WAYS - 1) * sizeof(*set));
	set[0] = (struct cached_site){ key, site->function_start, site->kind, site->go_role, rule };
}
