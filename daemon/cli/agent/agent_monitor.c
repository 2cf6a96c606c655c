#include "cli/agent/agent_monitor.h"

#include "base/log.h"
#include "cli/commands.h"
#include "pipeline/budget/own_use.h"
#include "view/web/metrics.h"

void agent_monitor_init(struct agent_monitor *monitor, struct store_writer *store, struct shipper *shipper)
{
	*monitor = (struct agent_monitor){ store, shipper, PTHREAD_MUTEX_INITIALIZER };
}

void agent_monitor_publish(struct agent_monitor *monitor, const struct agent_vitals *vitals)
{
	pthread_mutex_lock(&monitor->mutex);
	monitor->vitals = *vitals;
	pthread_mutex_unlock(&monitor->mutex);
}

static struct agent_vitals latest_vitals(struct agent_monitor *monitor)
{
	pthread_mutex_lock(&monitor->mutex);
	struct agent_vitals vitals = monitor->vitals;
	pthread_mutex_unlock(&monitor->mutex);
	return vitals;
}

static bool check_health(void *context, struct buffer *out)
{
	scoped(array) struct ship_statuses destinations = { 0 };
	struct agent_monitor *monitor = context;
	struct agent_vitals vitals = latest_vitals(monitor);

	(void)shipper_statuses(monitor->shipper, &destinations);
	return agent_health_describe(&vitals, &destinations, monotonic_ns(), out);
}

void agent_monitor_describe(struct agent_monitor *monitor, struct buffer *out)
{
	struct agent_vitals vitals = latest_vitals(monitor);

	if (vitals.enabled)
		buffer_printf(out, "Sampling at %u Hz with %s; ", vitals.budgets.frequency_hz,
		              vitals.sampler);
	else
		buffer_append_text(out, "Not enabled; ");
	buffer_printf(out, "%s; ", sample_counts_describe(&vitals.samples).text);
	check_health(monitor, out);
}

static double seconds(int64_t ns)
{
	return (double)ns / SECOND_NS;
}

static void append_state(struct buffer *out, const struct agent_vitals *vitals)
{
	struct metric info = metric_begin(out, "everprof_build_info", "The version, and the sampler in use.");

	metric_add(&info, 1, METRIC_LABELS("version", EVERPROF_VERSION, "sampler", vitals->sampler));
	metric_append(out, "process_start_time_seconds", seconds(vitals->start_wall_ns),
	              "When the agent started.");
	metric_append(out, "everprof_enabled", vitals->enabled, "Whether profiling is switched on.");
	metric_append(out, "everprof_stalled", !!agent_vitals_stall(vitals, monotonic_ns()),
	              "Whether sampling makes no progress, which fails /healthz.");
	metric_append(out, "everprof_frequency_hertz", vitals->frequency_hz,
	              "The configured samples a second on each CPU.");
	metric_append(out, "everprof_interval_seconds", seconds(vitals->interval_ns),
	              "How long each profile is.");
	metric_count(out, "everprof_intervals_total", vitals->intervals, "Intervals sealed.");
}

static void append_samples(struct buffer *out, const struct sample_counts *counts)
{
	metric_count(out, "everprof_samples_taken_total", counts->taken, "Samples taken within the scope.");
	metric_count(out, "everprof_samples_kept_total", counts->kept, "Samples in a sealed profile.");
	metric_count(out, "everprof_samples_whole_total", counts->whole,
	             "Kept samples whose stack reaches its thread's first frame.");
	metric_count(out, "everprof_samples_named_total", counts->named,
	             "Kept samples whose innermost user frame, or else leaf, has a name.");
	metric_count(out, "everprof_samples_shortened_total", counts->shortened,
	             "Samples of which less stack was copied, to keep up.");
	metric_count(out, "everprof_process_events_lost_total", counts->events_lost,
	             "Records of forks, execs, exits and mappings that the kernel had to drop.");
	metric_count(out, "everprof_heap_probed_calls_total", counts->heap.calls,
	             "Calls of native allocators that the probes of heap have slowed.");
	metric_count(out, "everprof_heap_pauses_total", counts->heap.pauses,
	             "Times that heap took its probes out of a process for going over the budget.");
	metric_count(out, "everprof_calls_pauses_total", counts->call_pauses,
	             "Times that calls took all its probes out for going over the budget.");

	struct metric dropped =
		metric_begin(out, "everprof_samples_dropped_total", "Samples taken and not kept.");
	metric_add_count(&dropped, counts->dropped_ring_full, METRIC_LABELS("reason", "ring_full"));
	metric_add_count(&dropped, counts->dropped_in_kernel, METRIC_LABELS("reason", "in_kernel"));
	metric_add_count(&dropped, counts->dropped_no_memory, METRIC_LABELS("reason", "no_memory"));
	metric_add_count(&dropped, counts->dropped_by_rule, METRIC_LABELS("reason", "by_rule"));
	metric_add_count(&dropped, counts->dropped_undecided, METRIC_LABELS("reason", "undecided"));
}

static void append_store(struct buffer *out, struct store_writer *store)
{
	struct store_counts counts = store_writer_counts(store);

	metric_count(out, "everprof_store_profiles_total", counts.profiles_stored,
	             "Profiles committed to the store.");
	metric_count(out, "everprof_store_samples_total", counts.samples_stored,
	             "Samples committed to the store.");
	metric_count(out, "everprof_store_dropped_profiles_total", counts.profiles_dropped,
	             "Profiles that could not be stored.");
	metric_count(out, "everprof_store_dropped_samples_total", counts.samples_dropped,
	             "Samples that could not be stored.");
	metric_count(out, "everprof_store_expired_profiles_total", counts.profiles_expired,
	             "Profiles removed by retention.");
}

#define COUNT(name) offsetof(struct ship_counts, name)

static const struct {
	const char *name, *reason;
	size_t offset;
	const char *help; /* NULL for a further reason of the metric before */
} destination_counts[] = {
	{ "everprof_destination_sent_profiles_total", NULL, COUNT(profiles_sent),
	  "Profiles that the collector took." },
	{ "everprof_destination_skipped_profiles_total", "refused", COUNT(profiles_refused),
	  "Profiles that the collector will never get." },
	{ NULL, "too_old", COUNT(profiles_too_old) },
	{ NULL, "filtered", COUNT(profiles_filtered) },
	{ NULL, "expired", COUNT(profiles_expired) },
	{ "everprof_destination_waiting_profiles", NULL, COUNT(profiles_waiting),
	  "Profiles that wait in the store." },
	{ "everprof_destination_requests_total", NULL, COUNT(requests), "Requests made." },
	{ "everprof_destination_failed_requests_total", NULL, COUNT(failed_requests),
	  "Requests that failed." },
	{ "everprof_destination_sent_bytes_total", NULL, COUNT(bytes_sent),
	  "Bodies of accepted requests, as sent." },
};

static void append_destination_counts(struct buffer *out, const struct ship_statuses *destinations)
{
	struct metric metric = { 0 };

	for (size_t i = 0; i < COUNT_OF(destination_counts); i++) {
		if (destination_counts[i].name)
			metric = metric_begin(out, destination_counts[i].name, destination_counts[i].help);
		array_each(status, destinations)
			metric_add_count(&metric,
			                 *(const uint64_t *)((const char *)&status->counts +
			                                     destination_counts[i].offset),
			                 METRIC_LABELS("destination", status->name, "kind", status->kind,
			                               "reason", destination_counts[i].reason));
	}
}

static void append_destinations(struct buffer *out, struct shipper *shipper)
{
	scoped(array) struct ship_statuses destinations = { 0 };

	out->failed |= shipper_statuses(shipper, &destinations) < 0;
	if (!destinations.count)
		return;
	append_destination_counts(out, &destinations);

	struct metric metric = metric_begin(out, "everprof_destination_up", "0 while attempts to push fail.");
	array_each(status, &destinations)
		metric_add(&metric, status->healthy,
		           METRIC_LABELS("destination", status->name, "kind", status->kind));
	metric = metric_begin(out, "everprof_destination_lag_seconds",
	                      "The age of the oldest interval that waits.");
	array_each(status, &destinations)
		metric_add(&metric, seconds(status->lag_ns),
		           METRIC_LABELS("destination", status->name, "kind", status->kind));
	metric = metric_begin(out, "everprof_destination_last_success_timestamp_seconds",
	                      "When the collector last took a request; 0 if it has not.");
	array_each(status, &destinations)
		metric_add(&metric, seconds(status->last_success_ns),
		           METRIC_LABELS("destination", status->name, "kind", status->kind));
}

static void append_kubernetes(struct buffer *out, const struct pod_watch_status *watch)
{
	if (!watch->is_on)
		return;
	metric_append(out, "everprof_kubernetes_up", !watch->fails,
	              "0 while the API server is down or refuses.");
	metric_append(out, "everprof_kubernetes_pods", (double)watch->pods,
	              "This node's pods that are known and have not ended.");
}

static void append_configuration(struct buffer *out, const struct agent_vitals *vitals)
{
	struct metric reloads =
		metric_begin(out, "everprof_config_reloads_total", "Reloads of the configuration.");

	metric_add_count(&reloads, vitals->reloads, METRIC_LABELS("result", "success"));
	metric_add_count(&reloads, vitals->failed_reloads, METRIC_LABELS("result", "failure"));
	metric_append(out, "everprof_config_last_reload_successful", !vitals->config_is_refused,
	              "0 while an older configuration than the file's is in force.");
	metric_append(out, "everprof_config_last_reload_success_timestamp_seconds",
	              seconds(vitals->loaded_wall_ns), "When the configuration in force was loaded.");
	metric_append(out, "everprof_config_restart_required", vitals->needs_restart,
	              "Whether the file has changed a key that only a restart applies.");
}

static void append_own_use(struct buffer *out, struct agent_monitor *monitor,
                           const struct agent_vitals *vitals)
{
	struct own_use use;

	own_use_measure(&use);
	/* A child that is reaped during the measurement is missed once, and a counter must not go back. */
	monitor->symbols_cpu_seconds = max(monitor->symbols_cpu_seconds, seconds(use.children_cpu_ns));

	struct metric cpu =
		metric_begin(out, "everprof_cpu_seconds_total", "CPU time that profiling has cost.");
	metric_add(&cpu, seconds(use.daemon_cpu_ns), METRIC_LABELS("part", "daemon"));
	metric_add(&cpu, monitor->symbols_cpu_seconds, METRIC_LABELS("part", "symbols"));
	metric_add(&cpu, seconds((int64_t)vitals->samples.kernel_ns), METRIC_LABELS("part", "bpf"));

	struct metric memory = metric_begin(out, "everprof_memory_bytes", "Memory in use; the parts add up.");
	metric_add_count(&memory, use.daemon_bytes, METRIC_LABELS("part", "daemon"));
	metric_add_count(&memory, use.children_bytes, METRIC_LABELS("part", "symbols"));
	metric_add_count(&memory, use.bpf_bytes, METRIC_LABELS("part", "bpf"));
	metric_add_count(&memory, use.perf_ring_bytes, METRIC_LABELS("part", "perf_rings"));
}

static void append_budgets(struct buffer *out, const struct budget_status *budgets)
{
	metric_append(out, "everprof_memory_limit_bytes", (double)budgets->memory.limit_bytes,
	              "The memory limit in force.");
	metric_append(
		out, "everprof_memory_pressure", budgets->memory.level,
		"What is given up for memory: 0 nothing, 1 caches, 2 detail, 3 callers, 4 all but totals.");

	struct metric rises = metric_begin(out, "everprof_memory_pressure_rises_total",
	                                   "How often memory pressure has reached a level.");
	for (enum pressure_level level = PRESSURE_CACHES; level < PRESSURE_LEVEL_COUNT; level++)
		metric_add_count(&rises, budgets->memory.rises[level],
		                 METRIC_LABELS("level", pressure_name(level)));
	metric_append(out, "everprof_cpu_limit_ratio", budgets->cpu_limit,
	              "The CPU limit in force, in CPUs; 0 for none.");
	metric_append(out, "everprof_effective_frequency_hertz", budgets->frequency_hz,
	              "Samples a second on each CPU, as the CPU limit allows.");
	metric_count(out, "everprof_frequency_lowerings_total", budgets->rate_lowerings,
	             "How often the CPU limit has lowered the rate.");
}

static void append_log(struct buffer *out)
{
	struct metric lines = metric_begin(out, "everprof_log_messages_total", "Lines logged.");

	for (enum log_level level = 0; level < LOG_LEVEL_COUNT; level++)
		metric_add_count(&lines, log_count(level), METRIC_LABELS("level", log_level_name(level)));
}

static void append_metrics(void *context, struct buffer *out)
{
	struct agent_monitor *monitor = context;
	struct agent_vitals vitals = latest_vitals(monitor);

	append_own_use(out, monitor, &vitals);
	append_state(out, &vitals);
	append_budgets(out, &vitals.budgets);
	append_samples(out, &vitals.samples);
	append_store(out, monitor->store);
	append_destinations(out, monitor->shipper);
	append_kubernetes(out, &vitals.pod_watch);
	append_configuration(out, &vitals);
	append_log(out);
}

struct server_probes agent_monitor_probes(struct agent_monitor *monitor)
{
	return (struct server_probes){ check_health, append_metrics, monitor };
}
