/* One sample type of a profile: how its values add up, how sure they are, and how they are written. */
#pragma once

#include "base/arith.h"
#include "profile/profile.h"

/* How the number of independent observations behind a value is found. */
enum sampling {
	SAMPLING_NONE,    /* exact counts, or nothing is known */
	SAMPLING_COUNTED, /* `count_type` holds it, times `stride` */
	SAMPLING_BYTES,   /* allocations picked every `stride` bytes on average, then scaled up */
};

struct measure {
	unsigned type;
	const char *name, *unit; /* borrowed from the profile */
	enum sampling sampling;
	unsigned count_type, bytes_type;
	double stride;
};

unsigned measure_default_type(const struct profile *profile);
struct measure measure_of(const struct profile *profile, unsigned type);

/* NULL picks the profile's default. The error lists the sample types that there are. */
int measure_find(const struct profile *profile, const char *name, struct measure *ret, struct error *err);

/* Nanoseconds in one unit, or 0 if the unit is not a time. */
double unit_nanoseconds(const char *unit);

/* Whether a sample type is time on a CPU, which divided by a duration is cores. */
bool measure_is_cpu_time(const char *name, const char *unit);

/* A sum of samples. All zeros is an empty one. */
struct tally {
	int64_t value;
	double observations;
	double squares; /* of each observation's weight: the variance of `value` */
};

struct tally measure_sample(const struct measure *measure, const struct profile *profile, uint32_t sample);
struct tally measure_total(const struct measure *measure, const struct profile *profile);

static inline void tally_add(struct tally *sum, struct tally more)
{
	sum->value = saturating_add(sum->value, more.value);
	sum->observations += more.observations;
	sum->squares += more.squares;
}

/* Fractions of 1. `margin` is half the width of the 95% confidence interval, or NAN if unknown. */
struct share {
	double fraction, margin;
};

struct share tally_share(struct tally part, struct tally whole);

struct quantity {
	char text[32];
};

/* Such as 1.23s, 45.6MiB or 1,234. */
struct quantity quantity_text(double value, const char *unit);
