/*
 * The last defence of the memory limit. Like a resource limit it belongs to the whole process: while a
 * ceiling is set, the containers refuse to grow by a large step that would pass it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How much of the ceiling a thread may fill. */
enum headroom_claim {
	HEADROOM_USUAL,
	HEADROOM_SPARE,     /* work that must not cost samples their detail, such as a query */
	HEADROOM_UNLIMITED, /* work that is bounded in another way, and whose failure would lose all */
};

/* Shares of the ceiling. Caches go from the first on; a spare claim ends before samples lose detail. */
enum {
	HEADROOM_SCARCE_PERCENT = 60,
	HEADROOM_SPARE_PERCENT = 65,
};

/* 0 removes it. */
void headroom_set_ceiling(uint64_t bytes);

/* For the calling thread. It also clears the thread's record of refusals. */
void headroom_claim(enum headroom_claim claim);
bool headroom_has_refused(void);

/* Whether the calling thread may take this much more. */
bool headroom_allows(size_t bytes);

/* Whether another thread than the pipeline's should let go of its caches. */
bool headroom_is_scarce(void);

/* The process's resident memory that no file backs, in a few microseconds. Needs a ceiling to be set. */
uint64_t headroom_used_bytes(void);
