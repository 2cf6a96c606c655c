/* Tells the sampler which processes the rules exclude or give a frequency, and sets its timer to suit. */
#pragma once

#include "label/verdict.h"
#include "pipeline/interval.h"

/* The types that need the timer's samples. */
#define TIMER_TYPES (PROFILE_CPU | PROFILE_WALL)

struct pacer {
	struct capture *capture;     /* borrowed */
	const struct policy *policy; /* borrowed; NULL if every process is sampled alike */
	unsigned frequency_hz;       /* of most processes */
	unsigned fastest_hz;         /* that a rule has asked for of late, or 0 */
	double rate_share;           /* of each of these, that the CPU budget allows */
	int64_t fastest_until_ns;
	uint64_t generation;
	unsigned asked_types; /* by any verdict, since the caller last cleared it */
};

/* Call it when the rules or the pods have changed. */
void pacer_forget(struct pacer *pacer);
void pacer_set_frequency(struct pacer *pacer, unsigned frequency_hz);
void pacer_set_rate_share(struct pacer *pacer, double share);

/* With a policy, for a sample of a member that is fully described. Returns false if it is excluded. */
bool pacer_admit(struct pacer *pacer, struct member *member, const struct sample *sample);

/* Slows the timer when no rule has needed its speed for a while. */
void pacer_sweep(struct pacer *pacer, int64_t now_ns);

/* Returns 0 or -ENOMEM. */
int subject_of_member(struct subject *subject, const struct member *member, const struct policy *policy);
