/*
 * One process's memory and /proc directory, for workers: any use can block. Once the process has ended
 * or called exec, all fails; no other process is ever read in its place. It may be shared among threads.
 */
#pragma once

#include "process/process.h"

struct process_memory;

/* Opens nothing yet. Returns NULL when out of memory. */
struct process_memory *process_memory_new(const struct process *process);
struct process_memory *process_memory_ref(struct process_memory *memory);
void process_memory_unref(struct process_memory *memory);

/*
 * All or nothing. -ESRCH: the process is gone. -EACCES: we may not read it. -EFAULT: not mapped.
 * -EMFILE: we are out of descriptors, and a later call may succeed.
 */
int process_memory_read(struct process_memory *memory, uint64_t address, void *bytes, size_t size);

/* /proc/PID, borrowed; or a negative errno. Needs no right to read the memory. */
int process_memory_directory(struct process_memory *memory);
