/* Reads the records of include/records.h. */
#pragma once

#include "base/cursor.h"
#include "capture/capture.h"

#include "records.h"

/* `sample` points into the record's bytes and into this struct. */
struct bpf_record {
	struct sample sample;
	const char *cgroup_path; /* NULL unless the record brings it, and whole */

	struct startup startup;
	struct memory_window windows[MAX_STACK_READS / 2 + 3];
	char path_room[MAX_CGROUP_DEPTH * MAX_CGROUP_NAME_BYTES + 1];
};

/* `bytes` start at a multiple of 8. Returns whether they are well-formed. */
bool bpf_record_decode(struct cursor bytes, struct bpf_record *record);
