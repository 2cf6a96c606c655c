/* On arm64, Go's ticks are the nanoseconds of the monotonic clock. */
#include "base/clock.h"
#include "pipeline/sources/go/ticks.h"

struct tick_mark tick_mark_now(void)
{
	int64_t now_ns = monotonic_ns();

	return (struct tick_mark){ now_ns, now_ns };
}

double tick_length_ns(struct tick_mark since)
{
	return 1;
}
