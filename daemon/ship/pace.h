/* When a destination may next be sent to: backoff, the collector's wishes, and the backlog's rate. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum lane {
	LANE_NEW,
	LANE_BACKLOG,
};

/* Times are on the monotonic clock. All zeros lets everything go at once. */
struct pace {
	int64_t told_ns;    /* the end of a wait that the collector asked for */
	int64_t drained_ns; /* when the backlog's last request is paid for */
	double slowdown;    /* of the backlog, while the collector is overloaded; 0 is none */
	struct backoff {
		unsigned failures;
		int64_t until_ns;
	} backoffs[2];
	unsigned slow_answers; /* of late, less the quick ones */
};

/* A failure of the backlog does not hold up new profiles, unless the collector says so. */
int64_t pace_ready_ns(const struct pace *pace, enum lane lane);

/* `random` spreads the hosts of a fleet apart. */
void pace_failed(struct pace *pace, enum lane lane, int64_t retry_after_ns, int64_t now_ns, uint64_t random);

/* Ends our own backoff, and not a wait that the collector asked for. */
void pace_forgive(struct pace *pace);

/* For each request of the backlog, whatever came of it. Overload halves the rate, which then recovers. */
void pace_drained(struct pace *pace, size_t bytes, uint64_t bytes_per_second, bool overloaded,
                  int64_t started_ns);

/* A collector that works but is slow to answer is sent requests side by side, until one fails. */
void pace_answered(struct pace *pace, int64_t took_ns);
bool pace_is_slow(const struct pace *pace);
