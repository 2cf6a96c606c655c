/* A sealed interval: the profiles that the pipeline hands to the store, a file or a view. */
#pragma once

#include "profile/labels.h"
#include "profile/profile.h"

struct labelled_profile {
	const char *type; /* static text: "cpu", or the name of another event */
	struct labels labels;
	uint32_t pid;             /* 0 if several processes share the profile */
	int64_t process_start_ns; /* on the wall clock; tells two users of one PID apart; 0 if unknown */
	struct profile *profile;
	uint64_t kept_samples; /* in the pipeline's account, which not every type has a column for */
};

struct profile_batch {
	int64_t time_ns; /* the start, on the wall clock */
	int64_t duration_ns;
	ARRAY(struct labelled_profile) profiles;
};

void labelled_profile_done(struct labelled_profile *entry);

void profile_batch_free(struct profile_batch *batch);
DEFINE_SCOPED(struct profile_batch *, profile_batch_free)
