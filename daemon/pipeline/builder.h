/* Writes an interval's samples into one profile. */
#pragma once

#include "pipeline/interval.h"
#include "profile/labels.h"

struct builder {
	const struct interval *interval;
	struct profile *profile;            /* the caller's */
	const struct labels *sample_labels; /* given to every sample; may be NULL */
	struct map locations, stacks;       /* the profile's IDs, by frame and by the interval's stack ID */
	ARRAY(uint32_t) stack;
	ARRAY(struct profile_line) lines;
	ARRAY(struct profile_label) labels;
};

/* Writes the profile's header. As in the profile, a failure is sticky: ask profile_check() at the end. */
void builder_init(struct builder *builder, struct profile *profile, const struct interval *interval,
                  const struct type_description *type, int64_t period);
void builder_done(struct builder *builder);

/* Makes the member's executable the main mapping, if it is known. */
void builder_set_main(struct builder *builder, const struct member *member);

/* Adds the interval's sample of this index. */
void builder_add(struct builder *builder, size_t index);
