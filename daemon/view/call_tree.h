/* A profile's stacks, merged into one tree. */
#pragma once

#include "view/groups.h"
#include "view/measure.h"

enum {
	CALL_TREE_MAX_NODES = 20 * 1000 * 1000
};

/* All zeros is a top-down tree of functions by the first sample type; see measure_default_type(). */
struct call_tree_options {
	struct grouping grouping;
	unsigned type;
	bool inverted;     /* the root's children are the leaves of the stacks, and theirs their callers */
	bool sort_by_name; /* siblings; otherwise the largest comes first */
};

/* Links are indexes into `nodes`. Node 0 is the root, so as a child or a sibling 0 means none. */
struct call_node {
	uint32_t group; /* 0 for the root */
	uint32_t parent, first_child, next_sibling;
	uint32_t depth; /* 0 for the root */
	int64_t self;   /* of the paths that end here */
	struct tally total;
};

/* It owns its texts, and may outlive the profile. A parent comes before its children in `nodes`. */
struct call_tree {
	struct groups groups;
	ARRAY(struct call_node) nodes;
	uint32_t max_depth;
};

/* Samples whose value is 0 are left out. Call call_tree_done() after a failure too. */
int call_tree_build(struct call_tree *tree, const struct profile *profile,
                    const struct call_tree_options *options, struct error *err);
void call_tree_done(struct call_tree *tree);

/* The root's is named "all". */
const struct group *call_tree_group(const struct call_tree *tree, uint32_t node);

/*
 * The node after this one, depth first, or 0 at the end. Without `descend` its children are
 * skipped. Walk with this: a foreign stack can be too deep for recursion.
 */
uint32_t call_tree_next(const struct call_tree *tree, uint32_t node, bool descend);
