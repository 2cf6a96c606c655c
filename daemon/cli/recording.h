/*
 * What `record` has gathered so far. A thread of its own adds up the intervals and keeps the output
 * files current, so that a job that is killed outright leaves all but its last moments on disk.
 */
#pragma once

#include "cli/outputs.h"
#include "profile/type_set.h"

struct recorded_type {
	enum profile_type type;
	struct outputs *outputs;
};

struct recorded_types {
	struct recorded_type items[PROFILE_TYPE_COUNT];
	size_t count;
};

struct recording;

/* The outputs are borrowed, and the recording's to use until it is finished. */
int recording_new(const struct recorded_types *types, bool without_kernel, struct recording **ret,
                  struct error *err);
void recording_free(struct recording *recording);
DEFINE_SCOPED(struct recording *, recording_free)

/* The pipeline's on_batch. */
void recording_add(void *recording, struct profile_batch *batch);

/* The batches still to come are the last, and not worth a checkpoint. */
void recording_expect_end(struct recording *recording);

/* After the last batch: makes each line a comment in the type's profile. */
void recording_note(struct recording *recording, enum profile_type type, const struct buffer *lines);

/* Writes the outputs, with this comment in the profile. */
int recording_finish(struct recording *recording, const char *comment, struct error *err);

/* All of the type at this index in one profile, once it is finished. */
const struct profile *recording_profile(const struct recording *recording, size_t index);

/* The memory of what has been added up. The recording's thread keeps it current. */
const _Atomic uint64_t *recording_bytes(const struct recording *recording);
