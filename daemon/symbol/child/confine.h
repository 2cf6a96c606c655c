#pragma once

#include <stdint.h>

/*
 * Leaves the process with its standard input and no way to get at anything else: no privileges, no new
 * files, sockets, processes or executable memory, and at most `memory_bytes` of data. So that it can
 * still measure itself, /proc/self/statm is opened for it; -1 if that fails.
 */
int confine(uint64_t memory_bytes, int *ret_statm_fd);
