#include "pipeline/cgroup_paths.h"

#include <string.h>

#include "base/clock.h"

#define HOLD_NS MINUTE_NS

struct entry {
	uint64_t id;
	int64_t used_ns;
	char path[];
};

void cgroup_paths_done(struct cgroup_paths *paths)
{
	map_each(slot, &paths->by_id)
		free(slot->value);
	map_done(&paths->by_id);
}

void cgroup_paths_put(struct cgroup_paths *paths, uint64_t id, const char *path, int64_t now_ns)
{
	size_t size = strlen(path) + 1;
	struct entry *entry = malloc(sizeof(*entry) + size);

	free(map_remove(&paths->by_id, id));
	if (!entry || map_put(&paths->by_id, id, entry) < 0) {
		free(entry);
		return;
	}
	*entry = (struct entry){ id, now_ns };
	memcpy(entry->path, path, size);
}

const char *cgroup_paths_get(struct cgroup_paths *paths, uint64_t id, int64_t now_ns)
{
	struct entry *entry = map_get(&paths->by_id, id);

	if (!entry)
		return NULL;
	entry->used_ns = now_ns;
	return entry->path;
}

struct sweep {
	struct capture *capture;
	int64_t now_ns;
};

static bool drop_if_idle(void *value, void *context)
{
	const struct sweep *sweep = context;
	struct entry *entry = value;

	if (sweep->now_ns - entry->used_ns < HOLD_NS)
		return false;
	capture_forget_cgroup(sweep->capture, entry->id);
	free(entry);
	return true;
}

void cgroup_paths_sweep(struct cgroup_paths *paths, struct capture *capture, int64_t now_ns)
{
	map_remove_if(&paths->by_id, drop_if_idle, &(struct sweep){ capture, now_ns });
}
