/* Tells when what a scope names has ended: all of its processes, or all that was in its cgroup. */
#pragma once

#include "base/array.h"
#include "capture/capture.h"

struct targets {
	int fd; /* readable when targets_have_ended() should be asked; -1 if there is nothing to watch */
	ARRAY(int) process_fds;
	size_t alive;
	int cgroup_events_fd;
	bool was_populated;
};

#define TARGETS_NONE ((struct targets){ .fd = -1, .cgroup_events_fd = -1 })

int targets_watch(struct targets *targets, const struct capture_scope *scope, struct error *err);
void targets_done(struct targets *targets);
bool targets_have_ended(struct targets *targets);
