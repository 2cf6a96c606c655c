/* How shipping to one destination is going. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Since the destination was first configured in this run. */
struct ship_counts {
	uint64_t profiles_sent;
	uint64_t profiles_refused;  /* by the collector for good, or damaged; they stay in the store */
	uint64_t profiles_too_old;  /* beyond the collector's age limit; they stay in the store */
	uint64_t profiles_filtered; /* of a type that the destination does not take */
	uint64_t profiles_expired;  /* retention removed them first */
	uint64_t profiles_waiting;  /* now */
	uint64_t requests, failed_requests;
	uint64_t bytes_sent; /* the bodies of accepted requests, as on the wire */
};

/* Holds no secret. */
struct ship_status {
	char name[64];
	const char *kind; /* static text */
	struct ship_counts counts;
	int64_t lag_ns;          /* since the end of the oldest interval that waits; 0 if none does */
	int64_t last_success_ns; /* on the wall clock; 0 if there was none */
	bool idle;               /* every commit so far is dealt with */
	bool healthy; /* false from a failed or hanging attempt until the collector next takes or refuses one
	               */
	bool met_damage;   /* in the store, at its last step */
	char problem[256]; /* why it is not healthy */
};
