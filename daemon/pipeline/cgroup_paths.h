/* The paths of the cgroup IDs that samples carry. All zeros is an empty table. */
#pragma once

#include "base/map.h"
#include "capture/capture.h"

struct cgroup_paths {
	struct map by_id;
};

void cgroup_paths_done(struct cgroup_paths *paths);

/* Without memory the path stays unknown. */
void cgroup_paths_put(struct cgroup_paths *paths, uint64_t id, const char *path, int64_t now_ns);

/* Returns NULL if the path is not known. */
const char *cgroup_paths_get(struct cgroup_paths *paths, uint64_t id, int64_t now_ns);

/* Forgets those that were not asked for lately, and tells the sampler so. */
void cgroup_paths_sweep(struct cgroup_paths *paths, struct capture *capture, int64_t now_ns);
