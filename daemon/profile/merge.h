/* Profiles made from other profiles: copies, filtered copies and sums. */
#pragma once

#include "profile/profile.h"

/*
 * Translates IDs of one profile into IDs of another, and copies each thing when it is first asked
 * for. Failure is sticky in `to`: copy, then ask profile_check(). `from` must not change meanwhile.
 */
struct profile_copier {
	const struct profile *from;
	struct profile *to;

	/* Optional; set them after profile_copier_init(). The IDs that they see are those of `from`. */
	bool (*keep_location)(const struct profile *from, uint32_t location, void *context);
	bool (*keep_label)(const struct profile *from, const struct profile_label *label, void *context);
	void *context;

	/* Optional: added to every sample, in place of labels with the same keys. With IDs of `to`. */
	const struct profile_label *added_labels;
	size_t added_label_count;

	/* Private. */
	uint32_t *strings, *mappings, *functions, *locations, *stacks, *label_sets;
	int columns[PROFILE_MAX_VALUES];
	struct unit_ratio {
		int64_t times, over;
	} ratios[PROFILE_MAX_VALUES];
	ARRAY(uint32_t) frames;
	ARRAY(struct profile_line) lines;
	ARRAY(struct profile_label) labels;
};

/* All zeros is a copier that profile_copier_done() accepts. */
void profile_copier_init(struct profile_copier *copier, struct profile *to, const struct profile *from);
void profile_copier_done(struct profile_copier *copier);

uint32_t profile_copy_string(struct profile_copier *copier, uint32_t id);
uint32_t profile_copy_mapping(struct profile_copier *copier, uint32_t id);
uint32_t profile_copy_function(struct profile_copier *copier, uint32_t id);
uint32_t profile_copy_location(struct profile_copier *copier, uint32_t id);
uint32_t profile_copy_stack(struct profile_copier *copier, uint32_t id);
uint32_t profile_copy_labels(struct profile_copier *copier, uint32_t id);

/* Stacks that are copied from now on get `replacement`, a location of `to`, in place of location `id`. */
void profile_copier_replace_location(struct profile_copier *copier, uint32_t id, uint32_t replacement);

/*
 * Takes all but the samples, by pprof's laws: the earliest time, the sum of the durations, the
 * largest period, the first main mapping, every comment. A `to` without sample types gets those of
 * `from`; any other keeps its own, and `from` must have each, in some unit of the same quantity, or
 * the result is -EINVAL and nothing has changed. Call it before copying samples.
 */
int profile_copy_header(struct profile_copier *copier, struct error *err);

/* Adds one sample of `from`, or all, in the types and units of `to`. All-zero samples are left out. */
void profile_copy_sample(struct profile_copier *copier, uint32_t sample);
void profile_copy_samples(struct profile_copier *copier);

/* Adds header and samples of `from` to `to`, which may be fresh from profile_new(). */
int profile_merge_into(struct profile *to, const struct profile *from, struct error *err);

/*
 * An empty profile with the sample types that all the profiles have, each in its finest unit: any of
 * them can be merged into it. -EINVAL if they have none in common. `count` is at least 1.
 */
int profile_new_common(const struct profile *const *profiles, size_t count, struct profile **ret,
                       struct error *err);

/* The sum of the profiles, in their common types. */
int profile_merge(const struct profile *const *profiles, size_t count, struct profile **ret,
                  struct error *err);

/*
 * A copy without kernel frames, so that their time goes to the user frame above them. A stack that
 * is all kernel becomes the one marker frame "[kernel]". Totals do not change.
 */
int profile_without_kernel(const struct profile *profile, struct profile **ret, struct error *err);
