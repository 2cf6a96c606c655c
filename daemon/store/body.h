/* The samples of a stored profile or roll-up. All IDs are those of the segment's dictionary. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "store/pairs.h"

/* Stored data holds these numbers. */
enum stored_label_kind {
	LABEL_TEXT = 0,
	LABEL_NUMBER = 1,
	LABEL_FORGOTTEN = 2, /* a number that a roll-up did not keep */
};

struct stored_label {
	uint32_t key;
	uint32_t kind;
	uint32_t text; /* a number's unit */
	uint32_t zero;
	int64_t number;
};

/* Where a mapping lay in this profile's process. */
struct placement {
	uint32_t mapping, flags;
	uint64_t start;
};

/* A run of samples with equal labels, in the order of their nodes. */
struct sample_group {
	uint32_t first_label, label_count;
	uint32_t first_sample, sample_count;
	bool excluded; /* by the selection; not stored */
};

struct body {
	unsigned width; /* values per sample */
	uint32_t main_mapping;
	ARRAY(uint32_t) comments;
	ARRAY(struct placement) placements;
	ARRAY(struct stored_label) labels;
	ARRAY(struct sample_group) groups;
	ARRAY(uint32_t) nodes; /* each sample's leaf in the call tree */
	ARRAY(int64_t) values;
};

void body_done(struct body *body);

/* Replaces the contents. The IDs are not checked. Returns 0, -EBADMSG or -ENOMEM. */
int body_decode(struct body *body, unsigned width, struct cursor in);

/* The sum of one column over the groups that are not excluded. */
int64_t body_total(const struct body *body, unsigned column);

/* Gathers samples in any order. Set the width and the header of `body` directly. Failure is sticky. */
struct body_builder {
	struct body body;
	struct intern label_sets;
	struct pairs samples; /* (label set, node) */
	ARRAY(int64_t) values;
	bool failed;
};

void body_builder_done(struct body_builder *builder);
uint32_t body_builder_add_labels(struct body_builder *builder, const struct stored_label *labels,
                                 size_t count);
void body_builder_add_sample(struct body_builder *builder, uint32_t labels, uint32_t node,
                             const int64_t *values);

/* Completes `body` and appends its encoding. Returns 0 or -ENOMEM. */
int body_builder_finish(struct body_builder *builder, struct buffer *out);
