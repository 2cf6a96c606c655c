/* Builds one profile from the records of a scan. */
#pragma once

#include "store/scan.h"
#include "store/stack_sum.h"

struct sum {
	/* Settings; all zeros suits a few profiles, whole and without labels. */
	bool large;                     /* worth tables as large as the segments' call trees */
	const struct kept_labels *kept; /* may be NULL */
	bool only_sample_labels;        /* profile labels are never kept */
	uint32_t shard, shard_count;    /* only the stacks of one shard, of a power of two */
	uint32_t left_out_columns;      /* a bit for each that counts as 0; may change between records */

	/* Private. */
	struct profile *profile; /* NULL until a record is added */
	char *type;
	int64_t end_ns;
	int64_t segment;
	struct translator translator;
	struct stack_sum stacks;
	ARRAY(int64_t) mapping_weights; /* of the profiles whose main mapping each is */
	ARRAY(struct profile_label) labels;
};

void sum_done(struct sum *sum);

/* Call it between the records of one scan and those of another. */
void sum_begin_scan(struct sum *sum);

int sum_add(struct sum *sum, struct scan *scan, struct record *record, struct error *err);

/* -ENODATA if nothing was added. */
int sum_finish(struct sum *sum, struct profile **ret, struct error *err);
