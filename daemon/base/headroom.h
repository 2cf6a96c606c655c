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

/* A spare claim ends below the share at which the pipeline gives up detail. */
#define HEADROOM_SPARE_PERCENT 65

/* 0 removes it. */
void headroom_set_ceiling(uint64_t bytes);

/* For the calling thread. It also clears the thread's record of refusals. */
void headroom_claim(enum headroom_claim claim);
bool headroom_has_refused(void);

/* Whether the calling thread may take this much more. */
bool headroom_allows(size_t bytes);

/* The process's resident memory that no file backs, in a few microseconds. Needs a ceiling to be set. */
uint64_t headroom_used_bytes(void);
