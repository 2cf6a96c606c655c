/* The store as a send queue: one destination's position, and the intervals that follow it. */
#pragma once

#include "store/reader.h"

struct feed_position {
	int64_t sequence; /* of the last profile in the last interval that is dealt with */
	int64_t requests; /* how many of the next interval's are dealt with */
};

/* The profiles of one interval that have equal types and labels. */
struct feed_group {
	char *type;
	struct labels labels;
	ARRAY(int64_t) sequences;
};

struct feed_interval {
	int64_t first_sequence, last_sequence;
	ARRAY(struct feed_group) groups; /* the same, in the same order, at every reading */
};

void feed_interval_done(struct feed_interval *interval);

/* Belongs to one thread at a time. */
struct feed;

/* A destination that the store has not met is placed at its end. */
int feed_open(const char *dir, const char *destination, struct feed **ret, struct feed_position *ret_position,
              struct error *err);
void feed_close(struct feed *feed);

int feed_save_position(struct feed *feed, struct feed_position position, struct error *err);

/* Of the newest profile that was ever stored. */
int feed_last_sequence(struct feed *feed, int64_t *ret, struct error *err);

/* The first interval that is still there after this profile. Returns whether there is one. */
int feed_next_interval(struct feed *feed, int64_t after, struct feed_interval *ret, struct error *err);

/*
 * The group's sum without sample labels, or the part of it in one of `shard_count` shards. Shard s
 * of n is shards s and s + n of 2n. -ENODATA: it has expired. -EBADMSG: it is damaged.
 */
int feed_load(struct feed *feed, const struct feed_group *group, uint32_t shard, uint32_t shard_count,
              struct profile **ret, struct error *err);
