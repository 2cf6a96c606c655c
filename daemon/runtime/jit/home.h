/* Where a process's JIT files are, and whose they must be. For workers: all of it can block. */
#pragma once

#include "process/memory.h"

/* What the sampling thread knows of the process. */
struct jit_process {
	struct process_memory *memory;
	uint32_t pid, parent_pid;
	uint64_t mount_namespace; /* or 0 */
	int64_t began_ns;         /* its exec or fork, or 0 */
};

struct jit_home {
	int root_fd;
	int process_fd; /* borrowed; negative once the process has ended */
	uint32_t user;
	uint32_t own_pid, own_parent_pid; /* in the process's PID namespace; 0 if that cannot be told */
	int64_t began_ns;                 /* monotonic; no later than the truth */
};

/* For a process that has ended, its parent or we stand in, if the mounts are the same. */
int jit_home_init(struct jit_home *home, const struct jit_process *process);
void jit_home_done(struct jit_home *home);

/*
 * Opens a regular file of the process's user, and follows no link on the way. Fails with -ELOOP for a
 * link, -ENODEV for another kind of file, and -EPERM for another user's.
 */
int jit_home_open(const struct jit_home *home, const char *path);

/* The same for a file that the process has mapped, which may since have been deleted or renamed. */
int jit_home_open_mapped(const struct jit_home *home, const char *path, uint64_t inode, uint64_t start,
                         uint64_t end);

/* Whether the process has the file open to write it from its start, as opposed to adding to it. */
bool jit_home_is_rewriting(const struct jit_home *home, int fd);
