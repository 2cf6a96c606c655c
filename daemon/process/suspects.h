/*
 * Mappings that were known before events were lost, and may have been replaced unseen. Where `maps` is very
 * long, the kernel is asked about each of them in its place.
 */
#pragma once

#include "process/process.h"

/* At most 1,024 of the process's mappings: files that samples were in, other files, and then the rest. */
struct space *suspects_choose(const struct process *process);

/* A copy that shares nothing with the original, for a worker. What there is no memory for is left out. */
struct space *suspects_copy(const struct space *suspects);

/* Those that /proc still shows, as if they had just been read from it. May block. */
struct space *suspects_confirm(const struct space *suspects, int process_fd);
