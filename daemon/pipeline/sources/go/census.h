/* Lists the processes that are there, for those that no sample or event would tell of. */
#pragma once

#include "base/array.h"
#include "base/workers.h"

struct census {
	struct job job;
	char *cgroup_dir;
	ARRAY(uint32_t) pids;
};

/* Of a cgroup and those below it, or with NULL of our PID namespace. Returns NULL when out of memory. */
struct census *census_new(const char *cgroup_dir);
