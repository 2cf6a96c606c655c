/*
 * The store as a send queue: what one destination has yet to get, and the profiles that this stands for.
 *
 * All that can be sent lies on one line of points, FEED_SHARDS for each sequence number. An interval's
 * points are dealt out to its groups, and a group's to the shards of its stacks. So a set of points
 * means the same samples whatever the size of requests, also after a change of settings.
 */
#pragma once

#include "store/reader.h"
#include "store/spans.h"

enum {
	FEED_SHARDS = 1024
};

static inline int64_t feed_point(int64_t sequence)
{
	return sequence * FEED_SHARDS;
}

/* The profiles of one interval that have equal types and labels. */
struct feed_group {
	char *type;
	struct labels labels;
	ARRAY(int64_t) sequences;
	struct span points; /* as many for each shard as there are sequences */
};

/* All zeros is none. */
struct feed_interval {
	int64_t first_sequence;
	ARRAY(struct feed_group) groups; /* the same, in the same order, at every reading */
};

void feed_interval_done(struct feed_interval *interval);

/* Belongs to one thread at a time. */
struct feed;

/*
 * `ret_unsent` gets the points that the destination lacks; the last span has no end. A destination
 * that the store has not met lacks only what is yet to come.
 */
int feed_open(const char *dir, const char *destination, struct feed **ret, struct spans *ret_unsent,
              struct error *err);
void feed_close(struct feed *feed);

int feed_save(struct feed *feed, const struct spans *unsent, struct error *err);

/* Of the newest profile that was ever stored. */
int feed_last_sequence(struct feed *feed, int64_t *ret, struct error *err);

struct feed_entry {
	int64_t sequence;
	int64_t interval; /* its first sequence number */
	int64_t time_ns, duration_ns;
};

/* The first profile that is still there, from this one on. Returns whether there is one. */
int feed_peek(struct feed *feed, int64_t sequence, struct feed_entry *ret, struct error *err);

/* Damaged profiles are in no group, and leave points over at the interval's end. */
int feed_read_interval(struct feed *feed, int64_t first_sequence, struct feed_interval *ret,
                       struct error *err);

/* A run of a group's shards: `count` is a power of two, and `first` a multiple of it. */
struct feed_shards {
	uint32_t first, count;
};

/* Below FEED_SHARDS; 0 for the first run of any length, and distinct for runs that do not overlap. */
uint32_t feed_shards_number(struct feed_shards shards);

/*
 * The sum of the group's samples in these shards, with the `kept` sample labels alone.
 * -ENODATA: it has expired. -EBADMSG: it is damaged.
 */
int feed_load(struct feed *feed, const struct feed_group *group, struct feed_shards shards,
              const struct kept_labels *kept, struct profile **ret, struct error *err);
