/* The memory limit that the kernel enforces on this process's cgroup, in either version. */
#pragma once

#include <stdint.h>

#define NO_CGROUP_LIMIT UINT64_MAX

/*
 * The lowest limit on the way up from our cgroup. `memberships` is the text of /proc/self/cgroup, and
 * `mount_point` is /sys/fs/cgroup.
 */
uint64_t cgroup_limit_find(const char *memberships, const char *mount_point);
uint64_t cgroup_limit_of_self(void);
