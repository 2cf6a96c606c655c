/*
 * What a destination is sent next, in the points of store/feed.h. New intervals go first. The backlog
 * goes oldest first, but what is past the collector's usual age limit goes last and newest first:
 * the first refusal then shows the real limit. No I/O and no clock of its own.
 */
#pragma once

#include "ship/pace.h"
#include "store/spans.h"

#define NEVER INT64_MAX

enum {
	MAX_SUSPECTS = 32
};

/* A request that the collector fails on. Only its taking others meanwhile tells that from an outage. */
struct suspect {
	struct span points;
	unsigned strikes;
	bool others_passed; /* since its last attempt */
	int64_t due_ns;
};

/* Fill in `unsent` and leave the rest zero. */
struct agenda {
	struct spans unsent;
	struct pace pace;

	struct span fresh;   /* the backlog lies before it, and what follows is not to be sent yet */
	int64_t young_first; /* the backlog before it is past the usual age limit */

	struct suspect suspects[MAX_SUSPECTS];
	size_t suspect_count;
};

void agenda_done(struct agenda *agenda);

/*
 * Lets the points before `newest.past` go. If earlier ones still wait, all but `newest` are
 * backlog from now on.
 */
void agenda_release(struct agenda *agenda, struct span newest);

struct turn {
	enum turn_kind {
		TURN_FRESH,
		TURN_YOUNG,
		TURN_OLD,    /* `points` is the last run: narrow it with agenda_first_in() */
		TURN_OLDEST, /* whatever its age */
		TURN_SUSPECT,
	} kind;
	struct span points; /* a request starts at the first, and takes as many as suit it */
	int64_t due_ns;     /* NEVER if there is nothing to send */
};

struct turn agenda_next(const struct agenda *agenda, int64_t now_ns);

static inline enum lane turn_lane(const struct turn *turn)
{
	return turn->kind == TURN_FRESH ? LANE_NEW : LANE_BACKLOG;
}

/* The first run of unsent points within the bounds that is not set aside. */
struct span agenda_first_in(const struct agenda *agenda, struct span bounds);

/* These points are dealt with, in whatever way. Returns 0 or -ENOMEM. */
int agenda_settle(struct agenda *agenda, struct span points);

/* The collector took a request. */
void agenda_passed(struct agenda *agenda);

enum blame {
	BLAME_UNCLEAR,
	BLAME_REQUEST, /* the collector works for others, so there is no need to back off */
	BLAME_GIVE_UP,
};

/* The request met a server error. It is set aside, so that others can go. */
enum blame agenda_server_error(struct agenda *agenda, struct span points, int64_t now_ns);
