/* One memory limit, divided among all that grows. docs/budgets.md has the table. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct memory_wishes {
	uint64_t limit_bytes;  /* --memory-limit, or 0; at least memory_plan_least_bytes() */
	uint64_t symbol_bytes; /* --symbol-memory, or 0 */
	bool continuous;
};

struct memory_host {
	uint64_t cgroup_bytes; /* or NO_CGROUP_LIMIT */
	uint64_t ram_bytes;
	unsigned possible_cpus;
};

struct memory_plan {
	uint64_t limit_bytes;
	bool is_from_cgroup;

	/* The daemon's heap gets what these two leave. */
	uint64_t ring_bytes; /* the most for the sampler's rings and scratch space */
	uint64_t symbol_bytes;

	/* Ceilings within the heap. They are not all reached at once, and the heap as a whole is measured. */
	uint64_t block_bytes, name_bytes, waiting_bytes, held_bytes;
	uint64_t interval_bytes; /* the open interval; sealing, storing and shipping it take a multiple */
	uint64_t jit_bytes;
	uint64_t segment_bytes; /* the dictionary of the store's open segment */
	uint64_t kept_bytes; /* what `record` has added up; half as much again for its queue to collectors */
};

struct memory_host memory_host_find(void);
uint64_t memory_plan_least_bytes(const struct memory_host *host);

/* Warns of wishes that the cgroup rules out. -EINVAL: they do not agree. -ENOMEM: the cgroup is too small. */
int memory_plan_make(const struct memory_wishes *wishes, const struct memory_host *host,
                     struct memory_plan *ret, struct error *err);

/* What is left for the daemon's heap when its objects in the kernel take this much. */
uint64_t memory_plan_heap_bytes(const struct memory_plan *plan, uint64_t kernel_bytes);
