/* All that is kept for reading one process. It is a job: a worker has it during a reading, its owner between.
 */
#pragma once

#include "base/workers.h"
#include "pipeline/sources/go/counters.h"
#include "pipeline/sources/go/ticks.h"
#include "process/procfs.h"

/* In the order of their bits. */
enum go_type {
	GO_HEAP,
	GO_MUTEX,
	GO_BLOCK,
	GO_GOROUTINE,
	GO_TYPE_COUNT
};

#define GO_TYPES (PROFILE_HEAP | PROFILE_MUTEX | PROFILE_BLOCK | PROFILE_GOROUTINE)

static inline enum profile_type go_profile_type(enum go_type type)
{
	return PROFILE_HEAP << type;
}

struct go_reader {
	struct job job;
	unsigned types; /* the owner's to set: what to read. A reading of none only looks at the program. */

	/* As go_program_open() and process_memory_read() fail, or -EAGAIN during an exec. */
	int result;
	bool is_go;
	char comm[COMM_BYTES];
	struct procfs_status status;
	struct go_findings *findings[GO_TYPE_COUNT]; /* the owner's to take */
	int64_t cost_ns;

	uint32_t pid;
	struct process_memory *memory;
	struct go_program program;
	struct tick_mark tick_mark;
	struct go_counters counters[GO_GOROUTINE];
};

/* If it is new, all that the process has counted is passed on. Returns NULL when out of memory. */
struct go_reader *go_reader_new(const struct process *process, bool is_new, struct tick_mark tick_mark);
void go_reader_free(struct go_reader *reader);

/* What is counted for these types until their next reading is not passed on. */
void go_reader_skip(struct go_reader *reader, unsigned types);
