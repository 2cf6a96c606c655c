/* Measures the pipeline's memory against its plan, sets the level of pressure, and drops caches. */
#pragma once

#include "pipeline/budget/memory_plan.h"
#include "pipeline/budget/pressure.h"

struct collector;

struct memory_status {
	uint64_t limit_bytes;
	enum pressure_level level;
	uint64_t rises[PRESSURE_LEVEL_COUNT]; /* how often each level was reached */
};

struct governor {
	const struct memory_plan *plan; /* borrowed */
	struct memory_status status;
	uint64_t heap_bytes; /* the daemon's share */
	uint64_t kept_bytes; /* the caller's to set: what its sink holds for good, or soon will */
	struct pressure_gauge heap;
	bool is_exhausted; /* the heap is past its share, so no further process is taken in */

	enum pressure_level announced_level;
	enum pressure_level shed_level; /* the heap's, when caches were last dropped */
	int64_t next_shed_ns, next_trim_ns;
	uint64_t most_modules; /* since the heap was last trimmed */
	bool wants_cut;
};

void governor_init(struct governor *governor, const struct memory_plan *plan);
void governor_done(struct governor *governor);

/* Call it once rings or BPF maps have come or gone. It reads /proc/self, in about a millisecond. */
void governor_count_kernel(struct governor *governor);

/* Sets the level, in a few microseconds. It frees nothing, so it may be called amid samples. */
void governor_measure(struct governor *governor, const struct collector *collector, int64_t now_ns);

/* Between samples: drops what the level asks for. Returns whether the open interval should end now. */
bool governor_relieve(struct governor *governor, struct collector *collector, int64_t now_ns);
