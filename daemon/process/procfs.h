/* Reading /proc. All of it can block behind the process's own locks: for workers only. */
#pragma once

#include "base/buffer.h"
#include "process/space.h"

/* The directory of a process or thread, which stays that task's even if its number is reused. */
int procfs_open(uint32_t tid);

/* The target, without " (deleted)". */
int procfs_read_link(int dir_fd, const char *name, char *target, size_t size);
int procfs_read_memory(uint32_t tid, uint64_t address, void *bytes, size_t size);

struct procfs_status {
	struct image_fingerprint fingerprint;
	uint32_t parent_pid;
	int64_t start_time_ns; /* since boot, to the clock tick */
	bool is_kernel_thread, is_exiting;
	bool lacks_exec; /* since its fork */
};

int procfs_parse_status(const char *text, struct procfs_status *ret);
int procfs_read_status(int process_fd, struct procfs_status *ret);

/* The executable mappings in a `maps` file, and how many lines it had. */
int procfs_parse_maps(FILE *maps, int64_t now_ns, struct space **ret, size_t *ret_line_count);
int procfs_read_maps(int process_fd, struct space **ret, size_t *ret_line_count);

/* The path that was given to exec. */
int procfs_read_exec_name(int process_fd, uint32_t tid, char *name, size_t size);
