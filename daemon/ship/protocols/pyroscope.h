/* Pyroscope's default limits, which hold for what reaches it over OTLP too. */
#pragma once

#include "base/arith.h"
#include "base/clock.h"
#include "ship/protocol.h"

/* Uncompressed. The server's rate limiter never passes more than 2 MiB at once. */
#define PYROSCOPE_MAX_BYTES MIB

enum {
	PYROSCOPE_MAX_SAMPLES = 16000
};

static inline int pyroscope_check_samples(const struct shipment *shipment, struct error *err)
{
	if (profile_sample_count(shipment->profile) <= PYROSCOPE_MAX_SAMPLES)
		return 0;
	return error_set(err, -EFBIG, "the profile has more than %d samples", PYROSCOPE_MAX_SAMPLES);
}

/* The server can keep just one of several profiles with equal labels and time. */
static inline int64_t pyroscope_start_ns(const struct shipment *shipment)
{
	return (int64_t)((uint64_t)shipment->profile->time_ns + shipment->part * MILLISECOND_NS);
}
