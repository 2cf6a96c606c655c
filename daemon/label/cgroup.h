/* What a cgroup's path says about the processes in it. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

enum {
	CONTAINER_ID_DIGITS = 64
};

/* Texts are "" where the path does not say. */
struct cgroup_facts {
	char unit[256];                             /* the innermost systemd service or scope */
	char container_id[CONTAINER_ID_DIGITS + 1]; /* the innermost container */
	bool is_system_service;                     /* the unit is a service of the system's own manager */
};

struct cgroup_facts cgroup_facts_of_path(const char *path);

/* For the text of /proc/PID/cgroup, in which any one hierarchy may be the only one that knows. */
struct cgroup_facts cgroup_facts_of_lines(const char *lines);

/*
 * The path that says most about a process: `path`, from the unified hierarchy, or under cgroup v1 one of
 * `lines`, which is then copied to `room`. Either may be NULL; the result is not.
 */
const char *cgroup_telling_path(const char *path, const char *lines, char room[PATH_MAX]);
