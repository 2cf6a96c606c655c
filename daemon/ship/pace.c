#include "ship/pace.h"

#include "base/arith.h"
#include "base/clock.h"

#define FIRST_DELAY_NS (500 * MILLISECOND_NS)
#define LONGEST_DELAY_NS (30 * SECOND_NS)
#define LONGEST_RETRY_AFTER_NS HOUR_NS
#define SLOW_ANSWER_NS (100 * MILLISECOND_NS)
#define MAX_SLOWDOWN 64.0
#define RECOVERY 0.95

enum {
	REQUEST_OVERHEAD_BYTES = 512,
	SLOW_ANSWERS = 4,
};

int64_t pace_ready_ns(const struct pace *pace, enum lane lane)
{
	int64_t ready_ns = max(pace->told_ns, pace->backoffs[LANE_NEW].until_ns);

	if (lane == LANE_NEW)
		return ready_ns;
	ready_ns = max(ready_ns, pace->drained_ns);
	return max(ready_ns, pace->backoffs[LANE_BACKLOG].until_ns);
}

void pace_failed(struct pace *pace, enum lane lane, int64_t retry_after_ns, int64_t now_ns, uint64_t random)
{
	struct backoff *backoff = &pace->backoffs[lane];
	unsigned doublings = min(backoff->failures, 16U);
	int64_t half_ns = min(FIRST_DELAY_NS << doublings, LONGEST_DELAY_NS) / 2;
	int64_t told_ns = min(retry_after_ns, LONGEST_RETRY_AFTER_NS);

	pace->slow_answers = 0;
	backoff->failures++;
	backoff->until_ns = now_ns + half_ns + (int64_t)(random % half_ns);

	/* The whole fleet may have been told the same. */
	if (told_ns > 0)
		pace->told_ns = now_ns + told_ns + (int64_t)(random % (told_ns / 4 + 1));
}

void pace_forgive(struct pace *pace)
{
	pace->backoffs[LANE_NEW] = pace->backoffs[LANE_BACKLOG] = (struct backoff){ 0 };
}

void pace_drained(struct pace *pace, size_t bytes, uint64_t bytes_per_second, bool overloaded,
                  int64_t started_ns)
{
	double slowdown = max(pace->slowdown, 1.0);
	double seconds = (double)(bytes + REQUEST_OVERHEAD_BYTES) / (double)bytes_per_second;

	pace->drained_ns = started_ns + (int64_t)(seconds * slowdown * SECOND_NS);
	pace->slowdown = overloaded ? min(2 * slowdown, MAX_SLOWDOWN) : slowdown * RECOVERY;
}

void pace_answered(struct pace *pace, int64_t took_ns)
{
	if (took_ns >= SLOW_ANSWER_NS)
		pace->slow_answers += pace->slow_answers < 2 * SLOW_ANSWERS;
	else
		pace->slow_answers -= pace->slow_answers > 0;
}

bool pace_is_slow(const struct pace *pace)
{
	return pace->slow_answers >= SLOW_ANSWERS;
}
