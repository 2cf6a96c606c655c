/* The worker's side of learning about a process from /proc. */
#pragma once

#include "base/workers.h"
#include "process/program.h"
#include "process/space.h"

struct process_job {
	struct job job;

	uint32_t tids[2]; /* a sampled thread, then a relative that has the same image, or 0 */
	struct image_fingerprint fingerprint; /* what /proc must show, unless it is zeros */
	bool wants_maps, wants_details;
	struct space *suspects; /* unless NULL, these are confirmed in the place of reading `maps` */

	int source; /* the index of the thread that could be read, or -1 */
	bool lacked_descriptors;
	int64_t took_ns;
	uint32_t parent_pid;
	struct space *space;
	size_t maps_line_count;
	struct program *program;
};

/* Returns NULL when out of memory. */
struct process_job *process_job_new(void);
