/* Carries the agent's vitals from the sampling thread to /healthz and /metrics. See docs/monitoring.md. */
#pragma once

#include <pthread.h>

#include "cli/agent/agent_health.h"
#include "view/web/server.h"

struct agent_monitor {
	struct store_writer *store;
	struct shipper *shipper;
	pthread_mutex_t mutex; /* held only to copy the vitals */
	struct agent_vitals vitals;
	double symbols_cpu_seconds; /* the server's thread's own: the most that it has reported */
};

void agent_monitor_init(struct agent_monitor *monitor, struct store_writer *store, struct shipper *shipper);
void agent_monitor_publish(struct agent_monitor *monitor, const struct agent_vitals *vitals);

/* Appends one line: what the agent does, and its health. */
void agent_monitor_describe(struct agent_monitor *monitor, struct buffer *out);

/* The monitor must outlive the server that gets these. */
struct server_probes agent_monitor_probes(struct agent_monitor *monitor);
