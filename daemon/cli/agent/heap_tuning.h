/* Keeps the allocator of a process that runs for months close to what is in use. */
#pragma once

#include <stdint.h>

/* Before the first thread starts. */
void heap_tuning_apply(void);

/* Gives free pages back to the kernel now and then. `*due_ns` starts as 0. */
void heap_tuning_trim(int64_t *due_ns, int64_t now_ns);
