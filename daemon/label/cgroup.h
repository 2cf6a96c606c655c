/* What a cgroup's path says about the processes in it. */
#pragma once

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
