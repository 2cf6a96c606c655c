/* The command that `record` runs. It is forked first and let go later, so that no instruction is missed. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"

struct child {
	pid_t pid;      /* 0 once it has been waited for */
	int channel_fd; /* until it is let go, else -1 */
	const char *name;
	int wait_status;
};

#define CHILD_NONE ((struct child){ .channel_fd = -1 })

/* Call it before changing anything that a child inherits: signals, limits, threads. */
int child_fork(struct child *child, char *const *argv, struct error *err);

/* Has it exec with these variables too, each NAME=VALUE and a NUL. Fails with exec's own error. */
int child_release(struct child *child, const struct buffer *variables, struct error *err);

/* Never waits. */
bool child_has_ended(struct child *child);

/* A child that was never let go ends without running anything. */
void child_done(struct child *child);
