/* What the sampling thread knows of the agent's progress, and the verdict that /healthz and systemd get. */
#pragma once

#include "label/containers.h"
#include "pipeline/pipeline.h"
#include "ship/shipper.h"
#include "store/writer.h"

/* The loop turns at least once a second, and a closed interval is sealed within seconds. */
#define LOOP_STALL_NS (15 * SECOND_NS)
#define SEAL_STALL_NS MINUTE_NS

struct agent_vitals {
	struct sample_counts samples;
	struct budget_status budgets;
	const char *sampler; /* static text */
	bool enabled;
	unsigned frequency_hz;
	int64_t interval_ns;
	int64_t start_wall_ns;

	int64_t turned_ns;   /* when the loop last came round, on the monotonic clock */
	int64_t unsealed_ns; /* for how long it has run since an interval was sealed */
	uint64_t intervals;

	struct store_counts store;
	bool store_fails; /* the last profiles were dropped */

	struct pod_watch_status pod_watch;

	uint64_t reloads, failed_reloads;
	int64_t loaded_wall_ns;
	bool config_is_refused, needs_restart;
};

/* The loop has come round. A long gap, as of a paused machine, is not held against the open interval. */
void agent_vitals_turn(struct agent_vitals *vitals, int64_t now_ns);
void agent_vitals_seal(struct agent_vitals *vitals);
void agent_vitals_note_store(struct agent_vitals *vitals, const struct store_counts *counts);

/* Why sampling makes no progress, or NULL if it does. */
const char *agent_vitals_stall(const struct agent_vitals *vitals, int64_t now_ns);

/* Appends "ok", "degraded: ..." or "stalled: ...", and returns false for the last. Names no process. */
bool agent_health_describe(const struct agent_vitals *vitals, const struct ship_statuses *destinations,
                           int64_t now_ns, struct buffer *out);
