/* Makes one request out of an interval: several groups where they fit, or a part of one where it does not. */
#pragma once

#include "ship/destination.h"
#include "store/feed.h"

/* What becomes of profiles. */
enum fate {
	FATE_SENT,
	FATE_REFUSED,
	FATE_TOO_OLD,
	FATE_FILTERED,
	FATE_EXPIRED,
};

struct parcel_rules {
	const struct destination *destination;
	const struct route *route;
	size_t max_shipments;
	size_t max_body_bytes; /* learnt from the collector; passed only by what cannot be split */
};

/* What one request carries. All zeros is none. */
struct parcel {
	struct span points;
	struct buffer body; /* empty if there is nothing to send for these points */
	enum fate fate;     /* of the points, in that case */
	size_t shipments;
	bool can_shrink;
};

void parcel_done(struct parcel *parcel);

/* The request starts at the first of `points`, and ends within them and the interval. */
int parcel_make(struct parcel *parcel, const struct parcel_rules *rules, struct feed *feed,
                const struct feed_interval *interval, struct span points, struct error *err);
