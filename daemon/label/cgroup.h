/* What a cgroup's path says about the processes in it. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum {
	CONTAINER_ID_DIGITS = 64,
	POD_UID_BYTES = 37, /* a UUID, or a static pod's 32 digits, and a NUL */
	CGROUP_MAX_NESTING = 4,
};

/* Texts are "" where the path does not say. */
struct cgroup_facts {
	char unit[256];                             /* the innermost systemd service or scope */
	char container_id[CONTAINER_ID_DIGITS + 1]; /* the innermost container */
	bool is_system_service;                     /* the unit is a service of the system's own manager */
};

struct cgroup_facts cgroup_facts_of_path(const char *path);

/*
 * The path that says most about a process: `path`, from the unified hierarchy, or under cgroup v1 one of
 * `lines`, which is then copied to `room`. Either may be NULL; the result is not.
 */
const char *cgroup_telling_path(const char *path, const char *lines, char room[PATH_MAX]);

/* Where a cgroup lies among containers, which may hold further containers and whole clusters. */
struct cgroup_nesting {
	struct cgroup_container {
		char id[CONTAINER_ID_DIGITS + 1]; /* "" for a pod's own cgroup, or an unknown runtime's */
		char pod_uid[POD_UID_BYTES];      /* "" outside a pod */
	} levels[CGROUP_MAX_NESTING];             /* outermost first; those in the middle give way */
	size_t count;
	uid_t user; /* whose session holds the containers; 0 for the system's */
};

struct cgroup_nesting cgroup_nesting_of_path(const char *path);

/* For a path in the unified hierarchy: whether only cgroup v1 might tell that this is a container. */
bool cgroup_may_hide_container(const char *path);
