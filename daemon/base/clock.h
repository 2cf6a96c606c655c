/* Time in nanoseconds. Durations and deadlines use the monotonic clock, timestamps the wall clock. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <time.h>

#define MILLISECOND_NS INT64_C(1000000)
#define SECOND_NS (1000 * MILLISECOND_NS)
#define MINUTE_NS (60 * SECOND_NS)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)

static inline int64_t timespec_ns(struct timespec time)
{
	return (int64_t)((uint64_t)time.tv_sec * SECOND_NS + time.tv_nsec);
}

static inline int64_t clock_read_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return timespec_ns(now);
}

static inline int64_t monotonic_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

static inline int64_t wall_clock_ns(void)
{
	return clock_read_ns(CLOCK_REALTIME);
}

/* A timeout for poll() that does not end before the monotonic deadline. */
static inline int milliseconds_until(int64_t deadline_ns)
{
	int64_t left_ns = deadline_ns - monotonic_ns();

	if (left_ns <= 0)
		return 0;
	return left_ns / MILLISECOND_NS >= INT_MAX ? INT_MAX : (int)(left_ns / MILLISECOND_NS) + 1;
}
