/* One destination's counts and health, and the log lines that say each cause once. */
#pragma once

#include "ship/link.h"
#include "ship/parcel.h"
#include "ship/status.h"

struct ledger {
	struct ship_status status;

	/* Private. */
	struct complaint {
		int cause;
		int64_t again_ns;
	} complaints[8];
	bool said_failing;
};

void ledger_count(struct ledger *ledger, enum fate fate, uint64_t profiles);

/* Makes it unhealthy. `cause` tells one kind of failure from another. */
void ledger_failing(struct ledger *ledger, int cause, const char *text);

/* Counts a request. If `is_own_fault`, a server error says nothing about the collector's health. */
void ledger_attempt(struct ledger *ledger, const struct attempt *attempt, size_t bytes, bool is_own_fault);

/* Says that a profile is given up for this answer. */
void ledger_refusal(struct ledger *ledger, const struct attempt *attempt);
