/* Takes one destination through one store, a step at a time. Belongs to one thread. */
#pragma once

#include "ship/agenda.h"
#include "ship/ledger.h"

/* Fill in the first three, and leave the rest zero. */
struct dispatch {
	const char *store_dir;
	const struct destination *destination;
	struct http_watch watch;

	struct ledger ledger;
	int64_t oldest_end_ns; /* of the oldest interval that waits, on the monotonic clock; 0 if none does */
	bool stopping;         /* set it with dispatch_begin_stop() */

	/* Private. */
	struct feed *feed;
	struct link link;
	struct agenda agenda;
	struct feed_interval interval; /* the last that was read */
	int64_t end;                   /* the point past all that is known to be stored */
	int64_t oldest_sequence;
	int64_t release_ns; /* when `newest` may go */
	struct span newest;
	bool is_unsaved;
	int64_t saved_ns;

	/* What the collector's answers have taught. */
	int64_t too_old_past, too_old_time_ns; /* profiles before this point and up to this time */
	struct span unbatched;
	size_t max_body_bytes;
	int64_t forget_max_body_ns;
	struct span spoiled; /* the last group of which a part was not sent */
	enum fate spoiled_fate;
};

/* Finds the destination's position, or gives it one. dispatch_step() does so too if need be. */
int dispatch_open(struct dispatch *dispatch, struct error *err);

/* Saves the position too. */
void dispatch_done(struct dispatch *dispatch);

/* Call it before the borrowed destination changes. The next attempt is then made at once. */
void dispatch_forget_destination(struct dispatch *dispatch);

/* Looks for new commits, and brings the status up to date. The watch may call it during a request. */
int dispatch_look(struct dispatch *dispatch, struct error *err);

/* From now on nothing waits for its turn in the fleet or for our own backoff, and a failure is final. */
void dispatch_begin_stop(struct dispatch *dispatch);

/* Does the next thing that is due. Returns when to call again, on the monotonic clock, or NEVER. */
int64_t dispatch_step(struct dispatch *dispatch);

/* A position that cannot be saved, as on a full disk, still holds for this run. */
void dispatch_save(struct dispatch *dispatch);
