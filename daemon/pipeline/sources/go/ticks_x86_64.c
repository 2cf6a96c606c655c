#include "pipeline/sources/go/ticks.h"

#include "base/clock.h"

enum {
	TRIES = 8
};

/* Of several tries, the one that was least disturbed. */
struct tick_mark tick_mark_now(void)
{
	struct tick_mark best = { 0 };
	uint64_t shortest = UINT64_MAX;

	for (int i = 0; i < TRIES; i++) {
		uint64_t before = __builtin_ia32_rdtsc();
		int64_t time_ns = monotonic_ns();
		uint64_t taken = __builtin_ia32_rdtsc() - before;

		if (taken < shortest) {
			shortest = taken;
			best = (struct tick_mark){ before + taken / 2, time_ns };
		}
	}
	return best;
}

double tick_length_ns(struct tick_mark since)
{
	struct tick_mark now = tick_mark_now();

	return now.ticks > since.ticks
	               ? (double)(now.time_ns - since.time_ns) / (double)(now.ticks - since.ticks)
	               : 0;
}
