/* How short of memory the pipeline is, and so what it gives up. It only decides, and touches nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each level includes those before it. */
enum pressure_level {
	PRESSURE_NONE,
	PRESSURE_CACHES, /* caches shrink, and intervals end early */
	PRESSURE_DETAIL, /* no thread, time or Go labels; no lines for new frames; short stacks */
	PRESSURE_STACKS, /* only the innermost frames */
	PRESSURE_FULL,   /* only totals: nothing is unwound */
	PRESSURE_LEVEL_COUNT,
};

/* One thing that fills up. All zeros is at ease. */
struct pressure_gauge {
	enum pressure_level level;
	int64_t calm_since_ns; /* or 0 */
};

/* The level rises at once. It falls only after `percent` has been well below its mark for a while. */
void pressure_gauge_read(struct pressure_gauge *gauge, uint64_t percent, int64_t now_ns);

/* The level for something that is emptied as a whole, and needs no such care. */
enum pressure_level pressure_level_at(uint64_t percent);

/* One word for metrics, and what is given up for the log. */
const char *pressure_name(enum pressure_level level);
const char *pressure_consequence(enum pressure_level level);
