#include "ship/retry.h"

#include "base/arith.h"
#include "base/clock.h"

#define FIRST_DELAY_NS (500 * MILLISECOND_NS)
#define LONGEST_DELAY_NS (30 * SECOND_NS)
#define LONGEST_RETRY_AFTER_NS (10 * MINUTE_NS)

enum {
	MAX_SERVER_ERRORS = 10
};

enum verdict retry_judge(struct retry *retry, const struct http_answer *answer)
{
	if (answer->status / 100 == 2)
		return VERDICT_ACCEPTED;
	retry->failures++;
	switch (answer->status) {
	case 400:
	case 413:
	case 422:
		return VERDICT_REFUSED;
	case 500: /* an outage, or a profile that the server cannot parse */
		return ++retry->server_errors < MAX_SERVER_ERRORS ? VERDICT_RETRY : VERDICT_REFUSED;
	default: /* about the collector, its address or the credentials, and not about this profile */
		return VERDICT_RETRY;
	}
}

int64_t retry_delay_ns(const struct retry *retry, const struct http_answer *answer, uint64_t random)
{
	unsigned doublings = min(retry->failures - 1, 16U);
	int64_t backoff_ns = min(FIRST_DELAY_NS << doublings, LONGEST_DELAY_NS);
	int64_t least_ns = max(backoff_ns / 2, min(answer->retry_after_ns, LONGEST_RETRY_AFTER_NS));

	return least_ns + (int64_t)(random % (backoff_ns / 2));
}
