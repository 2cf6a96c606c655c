#include "pipeline/budget/governor.h"

#include <inttypes.h>
#include <malloc.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/headroom.h"
#include "base/log.h"
#include "pipeline/budget/own_use.h"
#include "pipeline/collector.h"

/* What is dropped and needed again costs CPU time, so lasting pressure drops it only this often. */
#define SHED_PAUSE_NS (10 * SECOND_NS)
#define TRIM_PAUSE_NS (500 * MILLISECOND_NS)

#define AMPLE_BYTES (256 * MIB)

/* Collectors tell profiles apart by the second. */
#define SHORTEST_INTERVAL_NS SECOND_NS

enum {
	MODULES_WORTH_A_TRIM = 32,
	STACKS_FULL_PERCENT = 150,
};

void governor_init(struct governor *governor, const struct memory_plan *plan)
{
	*governor = (struct governor){ plan, { plan->limit_bytes } };

	/* Left to itself, the allocator comes to keep up to 64 MiB of free memory for each thread. */
	if (plan->limit_bytes < AMPLE_BYTES) {
		mallopt(M_MMAP_THRESHOLD, 256 * KIB);
		mallopt(M_TRIM_THRESHOLD, 512 * KIB);
	}
}

void governor_done(struct governor *governor)
{
	headroom_set_ceiling(0);
}

void governor_count_kernel(struct governor *governor)
{
	governor->heap_bytes = memory_plan_heap_bytes(governor->plan, own_kernel_bytes());
	headroom_set_ceiling(governor->heap_bytes);
}

static void announce(const struct governor *governor, enum pressure_level level)
{
	log_warning("memory is short under the limit of %" PRIu64 "M: %s; raise %s",
	            governor->plan->limit_bytes / MIB, pressure_consequence(level),
	            governor->plan->is_from_cgroup ? "the memory limit of everprof's cgroup"
	                                           : "--memory-limit");
}

/* The log tells only of a level that is higher than all before. The metrics tell the rest. */
static void set_level(struct governor *governor, enum pressure_level level)
{
	struct memory_status *status = &governor->status;

	if (level != status->level)
		log_debug("memory pressure: %s; the heap has %" PRIu64 " of %" PRIu64 " KiB",
		          pressure_name(level), headroom_used_bytes() / KIB, governor->heap_bytes / KIB);
	for (enum pressure_level passed = status->level + 1; passed <= level; passed++)
		status->rises[passed]++;
	if (level > governor->announced_level)
		announce(governor, governor->announced_level = level);
	status->level = level;
}

/* Memory that is free but still resident is no reason to give anything up. */
static uint64_t heap_percent(struct governor *governor, int64_t now_ns)
{
	uint64_t percent = headroom_used_bytes() * 100 / governor->heap_bytes;

	if ((!governor->heap.level && !pressure_level_at(percent)) || now_ns < governor->next_trim_ns)
		return percent;
	malloc_trim(0);
	governor->next_trim_ns = now_ns + TRIM_PAUSE_NS;
	return headroom_used_bytes() * 100 / governor->heap_bytes;
}

/* Stacks are no cache. Their tables grow by leaps, which must not pass over the level that keeps the leaves.
 */
static enum pressure_level level_of_stacks(uint64_t bytes, uint64_t most_bytes)
{
	uint64_t percent = bytes * 100 / most_bytes;
	enum pressure_level level = pressure_level_at(percent);

	if (level == PRESSURE_FULL && percent < STACKS_FULL_PERCENT)
		return PRESSURE_STACKS;
	return level == PRESSURE_CACHES ? PRESSURE_NONE : level;
}

void governor_measure(struct governor *governor, const struct collector *collector, int64_t now_ns)
{
	const struct memory_plan *plan = governor->plan;
	uint64_t open_bytes = interval_memory_bytes(collector->open),
		 percent = heap_percent(governor, now_ns);
	enum pressure_level open = level_of_stacks(open_bytes, plan->interval_bytes);
	enum pressure_level kept = level_of_stacks(governor->kept_bytes + open_bytes, plan->kept_bytes);
	enum pressure_level filled = max(open, kept);

	pressure_gauge_read(&governor->heap, percent, now_ns);
	governor->is_exhausted = percent >= 100;
	governor->wants_cut |= open_bytes > plan->interval_bytes / 2;
	set_level(governor, max(governor->heap.level, filled));
}

static void shed(struct collector *collector, enum pressure_level level, int64_t now_ns)
{
	if (level >= PRESSURE_DETAIL)
		process_table_shed(&collector->processes, now_ns);
	runtimes_shed(collector->runtimes, level >= PRESSURE_STACKS);
	module_table_shed(collector->modules, now_ns);
	names_shed(collector->names);
	malloc_trim(0);
}

/* The allocator keeps the pages of small blocks until it is asked for them. */
static void trim_after_modules(struct governor *governor, const struct collector *collector)
{
	uint64_t count = module_table_count(collector->modules);

	governor->most_modules = max(governor->most_modules, count);
	if (governor->most_modules - count >=
	    max(governor->most_modules / 2, (uint64_t)MODULES_WORTH_A_TRIM)) {
		malloc_trim(0);
		governor->most_modules = count;
	}
}

bool governor_relieve(struct governor *governor, struct collector *collector, int64_t now_ns)
{
	enum pressure_level level = governor->heap.level;

	trim_after_modules(governor, collector);
	collector->options.waiting_budget_bytes = governor->plan->waiting_bytes >> level;
	names_want_lines(collector->names, governor->status.level < PRESSURE_DETAIL);
	governor->shed_level = min(governor->shed_level, level);
	if (level > governor->shed_level || (level && now_ns >= governor->next_shed_ns)) {
		shed(collector, level, now_ns);
		governor_count_kernel(governor);
		governor->shed_level = level;
		governor->next_shed_ns = now_ns + SHED_PAUSE_NS;

		/* An interval keeps its processes, files and names alive. */
		governor->wants_cut = true;
	}
	if (!governor->wants_cut || now_ns - collector->open->start_ns < SHORTEST_INTERVAL_NS)
		return false;
	governor->wants_cut = false;
	return true;
}
