/*
 * Adds up millions of samples without touching their frames. The call trees of all segments are
 * merged into one, and stacks are spelled out only at the end.
 */
#pragma once

#include "store/translator.h"

/* All zeros is empty. */
struct tree_sum {
	struct pairs nodes;   /* (parent, location of the result) */
	struct pairs samples; /* (label set of the result, node) */
	ARRAY(int64_t) values;

	/* By the nodes of the current segment. */
	struct node_memo {
		uint32_t node;
		uint32_t labels, sample; /* where the last sample with this stack went */
	} *memos;
	ARRAY(uint32_t) path;
};

void tree_sum_done(struct tree_sum *sum);

/* These return 0, -ENOMEM, or -E2BIG when there are too many stacks. */
int tree_sum_enter_segment(struct tree_sum *sum, const struct dictionary *dictionary);

/* The group's nodes must be in the dictionary. -EBADMSG: a frame is damaged. */
int tree_sum_add(struct tree_sum *sum, struct translator *translator, const struct body *body,
                 const struct sample_group *group, uint32_t labels);
int tree_sum_finish(struct tree_sum *sum, struct profile *profile);
