/* What this process, its children and its objects in the kernel take. What cannot be read is 0. */
#pragma once

#include <stdint.h>

struct own_use {
	int64_t daemon_cpu_ns;
	int64_t children_cpu_ns; /* those that have ended included */

	uint64_t daemon_bytes; /* resident, without the mappings of the kernel's rings and maps */
	uint64_t children_bytes;
	uint64_t bpf_bytes; /* maps and programs */
	uint64_t perf_ring_bytes;
};

/* Reads /proc, which takes a few milliseconds. */
void own_use_measure(struct own_use *ret);

/* Parts of that, each in a fraction of the time: the BPF objects and perf rings; the daemon and its children.
 */
uint64_t own_kernel_bytes(void);
int64_t own_cpu_ns(void);
