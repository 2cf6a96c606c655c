#include "ship/ledger.h"

#include "base/arith.h"
#include "base/clock.h"
#include "base/log.h"

#define LOG_AGAIN_NS (10 * MINUTE_NS)

enum {
	REFUSAL_CAUSES = 1000 /* added to a status */
};

void ledger_count(struct ledger *ledger, enum fate fate, uint64_t profiles)
{
	struct ship_counts *counts = &ledger->status.counts;
	uint64_t *const counters[] = {
		[FATE_SENT] = &counts->profiles_sent,       [FATE_REFUSED] = &counts->profiles_refused,
		[FATE_TOO_OLD] = &counts->profiles_too_old, [FATE_FILTERED] = &counts->profiles_filtered,
		[FATE_EXPIRED] = &counts->profiles_expired,
	};

	*counters[fate] += profiles;
	if (fate == FATE_EXPIRED && profiles)
		log_warning_once("profiles left the store before %s took them; raise the store's limits to "
		                 "ride out longer outages",
		                 ledger->status.name);
	if (fate == FATE_TOO_OLD && profiles)
		log_warning_once("profiles that are too old for %s are skipped, and stay in the store",
		                 ledger->status.name);
}

static bool is_news(struct ledger *ledger, int cause)
{
	struct complaint *oldest = ledger->complaints;
	int64_t now_ns = monotonic_ns();

	for (size_t i = 0; i < COUNT_OF(ledger->complaints); i++) {
		struct complaint *complaint = &ledger->complaints[i];

		if (complaint->cause == cause && now_ns < complaint->again_ns)
			return false;
		oldest = complaint->again_ns < oldest->again_ns ? complaint : oldest;
	}
	*oldest = (struct complaint){ cause, now_ns + LOG_AGAIN_NS };
	return true;
}

static bool is_said(const struct ledger *ledger, int cause)
{
	for (size_t i = 0; i < COUNT_OF(ledger->complaints); i++)
		if (ledger->complaints[i].cause == cause && ledger->complaints[i].again_ns)
			return true;
	return false;
}

/* Within one outage a cause is said once, and across outages once in a while. */
void ledger_failing(struct ledger *ledger, int cause, const char *text)
{
	struct ship_status *status = &ledger->status;

	if (!(ledger->said_failing && is_said(ledger, cause)) && is_news(ledger, cause)) {
		log_warning("cannot push to %s: %s; profiles wait in the store", status->name, text);
		ledger->said_failing = true;
	}
	status->healthy = false;
	snprintf(status->problem, sizeof(status->problem), "%s", text);
}

void ledger_attempt(struct ledger *ledger, const struct attempt *attempt, size_t bytes, bool is_own_fault)
{
	const struct outcome *outcome = &attempt->outcome;
	struct ship_status *status = &ledger->status;

	status->counts.requests++;
	status->counts.failed_requests += outcome->kind != OUTCOME_TAKEN;
	log_debug("%s: %zu bytes: %s", status->name, bytes, *outcome->text ? outcome->text : "taken");
	if (outcome->kind == OUTCOME_RETRY || outcome->kind == OUTCOME_SUSPECT) {
		if (!is_own_fault)
			ledger_failing(ledger, attempt->cause, outcome->text);
		return;
	}
	status->healthy = true;
	*status->problem = 0;
	if (outcome->kind != OUTCOME_TAKEN)
		return;
	status->counts.bytes_sent += bytes;
	status->last_success_ns = wall_clock_ns();
	if (ledger->said_failing)
		log_info("pushing to %s works again", status->name);
	ledger->said_failing = false;
}

void ledger_refusal(struct ledger *ledger, const struct attempt *attempt)
{
	if (is_news(ledger, REFUSAL_CAUSES + attempt->cause))
		log_warning("%s refused a profile: %s; it is skipped, and stays in the store",
		            ledger->status.name, attempt->outcome.text);
}
