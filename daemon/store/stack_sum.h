/*
 * Adds up millions of samples without touching their frames. Stacks are recognised across segments by
 * their fingerprints, and each is spelled out once.
 */
#pragma once

#include "store/translator.h"

/* All zeros is empty. */
struct stack_sum {
	ARRAY(struct profile_sample) samples; /* numbered from 1 */
	ARRAY(int64_t) values;
	size_t frame_count;

	struct sample_slot {
		uint64_t fingerprint;
		uint32_t labels, sample;
	} *slots;
	size_t slot_count;

	/* By the nodes of the current segment. */
	uint64_t *fingerprints;
	struct node_memo {
		uint32_t labels, sample; /* where the last sample with this stack went */
	} *memos;

	ARRAY(uint32_t) unknown; /* the nodes of a group that have no fitting memo */
};

void stack_sum_done(struct stack_sum *sum);

/* Returns 0 or -ENOMEM. */
int stack_sum_enter_segment(struct stack_sum *sum, const struct dictionary *dictionary);

/* The group's nodes must be in the dictionary. -EBADMSG: a frame is damaged. -E2BIG: too many stacks. */
int stack_sum_add(struct stack_sum *sum, struct translator *translator, const struct body *body,
                  const struct sample_group *group, uint32_t labels);
void stack_sum_finish(const struct stack_sum *sum, struct profile *profile);
