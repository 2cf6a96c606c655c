/* What the rows of a table and the boxes of a flame graph stand for: frames that count as one. */
#pragma once

#include "base/buffer.h"
#include "profile/language.h"

enum group_by {
	BY_FUNCTION,
	BY_LINE,
	BY_CLASS, /* class, namespace or package; without one, the script or the object in brackets */
	BY_FILE,
	BY_OBJECT,
	BY_LABEL, /* the whole sample is one frame, named by the label's value */
};

struct grouping {
	enum group_by by;
	const char *label; /* for BY_LABEL; borrowed */
	bool by_waiter;    /* a stack ends in the caller of the kernel, the C library or Go's runtime */
};

/* Whether it is of a type such as wall, mutex or goroutine, where nearly all stacks end alike. */
bool profile_is_of_waits(const struct profile *profile);

/* What a view says of `by_waiter`. */
#define BY_WAITER_NOTE "by the callers of the kernel, the C library and Go's runtime"

/* "function", "line", "class", "file" or "object". Any other word is a label. */
struct grouping grouping_parse(const char *word);
const char *grouping_name(struct grouping grouping);

/* The same, as the title of a column. */
const char *grouping_title(struct grouping grouping);

/* The label that names what the grouping's label numbers: comm for pid, thread for tid; else NULL. */
const char *grouping_name_label(struct grouping grouping);

/* Frames with the same name are one group. All texts are other people's, and none is NULL. */
struct group {
	const char *name;
	const char *file;   /* "" if unknown, or if the frames differ in it */
	const char *object; /* a base name; "" likewise. By pid or tid, the latest name of that process or
	                       thread */
	uint32_t line;      /* with BY_LINE */
	enum frame_kind kind;
	const char *function; /* with BY_LINE, the name without the place; otherwise the name */
	enum language language;
	bool is_system; /* all its frames are the kernel's, the C library's or those of Go's runtime */
};

/*
 * Groups have IDs from 1 and own their texts. One set can serve several profiles in turn, so that
 * IDs compare. Set `grouping` and leave the rest zero.
 */
struct groups {
	struct grouping grouping;
	struct intern names, texts;
	ARRAY(struct group) all;
};

void groups_done(struct groups *groups);

static inline const struct group *groups_get(const struct groups *groups, uint32_t id)
{
	return &groups->all.items[id - 1];
}

static inline uint32_t groups_count(const struct groups *groups)
{
	return groups->all.count;
}

/* Returns 0 if no group has this name. */
uint32_t groups_find(const struct groups *groups, const char *name);

struct group_ids {
	uint32_t *items;
	size_t count, capacity;
};

/* Turns one profile's samples into groups. Set `groups` and `profile` and leave the rest zero. */
struct group_reader {
	struct groups *groups;
	const struct profile *profile;
	struct group_ids path; /* of the sample read last: the leaf first, never empty */

	struct group_span *locations; /* where each location's groups are in `known` */
	struct group_ids known;
	struct buffer name;
};

void group_reader_done(struct group_reader *reader);

/*
 * Fills `path`, with inlined calls as frames. By class, file and object, neighbours in one group
 * become one frame. Returns 0 or -ENOMEM.
 */
int group_reader_read(struct group_reader *reader, uint32_t sample);
