/* What to do after an answer from a collector. */
#pragma once

#include "ship/http.h"

enum verdict {
	VERDICT_ACCEPTED,
	VERDICT_REFUSED, /* this request will never pass */
	VERDICT_RETRY,
};

/* Of one request. All zeros before its first attempt. */
struct retry {
	unsigned failures;
	unsigned server_errors;
};

enum verdict retry_judge(struct retry *retry, const struct http_answer *answer);

/* How long to wait after VERDICT_RETRY. `random` spreads the hosts of a fleet apart. */
int64_t retry_delay_ns(const struct retry *retry, const struct http_answer *answer, uint64_t random);
