#include "cli/agent/agent_health.h"

#define LONGEST_TURN_NS (2 * SECOND_NS)

void agent_vitals_turn(struct agent_vitals *vitals, int64_t now_ns)
{
	vitals->unsealed_ns =
		vitals->enabled ? vitals->unsealed_ns + min(now_ns - vitals->turned_ns, LONGEST_TURN_NS) : 0;
	vitals->turned_ns = now_ns;
}

void agent_vitals_seal(struct agent_vitals *vitals)
{
	vitals->unsealed_ns = 0;
	vitals->intervals++;
}

void agent_vitals_note_store(struct agent_vitals *vitals, const struct store_counts *counts)
{
	if (counts->profiles_dropped != vitals->store.profiles_dropped)
		vitals->store_fails = true;
	else if (counts->profiles_stored != vitals->store.profiles_stored)
		vitals->store_fails = false;
	vitals->store = *counts;
}

const char *agent_vitals_stall(const struct agent_vitals *vitals, int64_t now_ns)
{
	if (now_ns - vitals->turned_ns > LOOP_STALL_NS)
		return "samples are not being read";
	if (vitals->unsealed_ns > vitals->interval_ns + SEAL_STALL_NS)
		return "intervals are not being sealed";
	return NULL;
}

static void add_trouble(struct buffer *troubles, const char *text)
{
	buffer_printf(troubles, "%s%s", troubles->size ? "; " : "", text);
}

/* A destination's own account of its problem stays in the log, as it may quote a profile's labels. */
bool agent_health_describe(const struct agent_vitals *vitals, const struct ship_statuses *destinations,
                           int64_t now_ns, struct buffer *out)
{
	scoped_value(buffer_done) struct buffer troubles = { 0 };
	const char *stall = agent_vitals_stall(vitals, now_ns);

	if (stall)
		add_trouble(&troubles, stall);
	if (vitals->store_fails)
		add_trouble(&troubles, "the store is dropping profiles");
	if (vitals->budgets.memory.level >= PRESSURE_DETAIL)
		add_trouble(&troubles, "the memory limit costs detail");
	if (vitals->budgets.frequency_hz && vitals->budgets.frequency_hz < vitals->frequency_hz)
		add_trouble(&troubles, "the CPU limit has lowered the rate");
	if (vitals->pod_watch.fails)
		add_trouble(&troubles, "cannot watch Kubernetes' pods");
	if (vitals->config_is_refused)
		add_trouble(&troubles, "the last reload failed");
	if (vitals->needs_restart)
		add_trouble(&troubles, "the configuration needs a restart");
	array_each(destination, destinations) {
		if (destination->healthy)
			continue;
		add_trouble(&troubles, "cannot push to ");
		buffer_append_text(&troubles, destination->name);
	}
	buffer_printf(out, "%s%s",
	              stall           ? "stalled: "
	              : troubles.size ? "degraded: "
	                              : "ok",
	              buffer_text(&troubles));
	return !stall;
}
