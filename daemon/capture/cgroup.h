/* Directories of the version 2 cgroup hierarchy. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Where the hierarchy is mounted, or NULL. */
const char *cgroup_mount_point(void);

/* The ID by which the kernel knows the directory. Fails for any directory that is no such cgroup. */
int cgroup_id_of(const char *dir, uint64_t *ret, struct error *err);

/* The directory of a running systemd unit; a name without a suffix is a service. The caller frees it. */
int cgroup_find_unit(const char *unit, char **ret_dir, struct error *err);

/* Visits the processes in the cgroup and below it. */
void cgroup_each_process(const char *dir, void (*visit)(void *context, uint32_t pid), void *context);
