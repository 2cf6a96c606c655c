/* The one writer of a store: a thread that commits sealed intervals and applies retention. */
#pragma once

#include "base/arith.h"
#include "base/clock.h"
#include "profile/batch.h"
#include "store/memory.h"

#define STORE_DEFAULT_MAX_BYTES GIB
#define STORE_DEFAULT_MAX_AGE_NS (7 * DAY_NS)
#define STORE_LEAST_MAX_BYTES (256 * KIB)

struct store_settings {
	const char *dir;
	uint64_t max_bytes; /* 0 for the default */
	int64_t max_age_ns; /* 0 for the default */

	/* Called on the writer's thread after each commit, and so never before the first submit. */
	void (*committed)(void *context);
	void *context;

	/* May be NULL. Takes over a batch that could not be written, on the writer's thread. */
	void (*unstored)(void *context, struct profile_batch *batch);

	uint64_t segment_memory_bytes; /* the most for the open segment's dictionary; 0 for the default */

	/* May be NULL. Whether a reader cannot get past damage; asked on the writer's thread. */
	bool (*is_doubted)(void *context);
};

/* Since the writer was opened. What was submitted is stored, dropped or still in the queue. */
struct store_counts {
	uint64_t profiles_stored, samples_stored;
	uint64_t profiles_dropped, samples_dropped; /* the queue was full, or the write failed */
	uint64_t profiles_expired;                  /* removed by retention */
};

struct store_writer;

/*
 * Creates the directory and the store if need be, and locks it. A directory that holds other files
 * and no store is refused, so put nothing there before this call. A damaged store is set aside, now or
 * whenever the damage shows.
 */
int store_writer_open(const struct store_settings *settings, struct store_writer **ret, struct error *err);

/* Commits what is queued first. */
void store_writer_close(struct store_writer *writer);
DEFINE_SCOPED(struct store_writer *, store_writer_close)

/* Takes the batch and never waits. Returns 0, or -ENOBUFS if it was dropped, which is counted. */
int store_writer_submit(struct store_writer *writer, struct profile_batch *batch);

/* Waits until every batch submitted so far is committed or dropped. */
void store_writer_flush(struct store_writer *writer);

/* From any thread. */
struct store_counts store_writer_counts(struct store_writer *writer);
