/* everprof agent: runs the pipeline for good, into the store, from which collectors are served. */
#include <inttypes.h>

#include "cli/agent_server.h"
#include "cli/commands.h"
#include "cli/profiling_options.h"
#include "cli/service_manager.h"
#include "cli/signals.h"
#include "cli/targets.h"
#include "ship/shipper.h"
#include "store/writer.h"

enum {
	DEFAULT_HZ = 19
};
#define DEFAULT_INTERVAL_NS (10 * SECOND_NS)
#define SHORTEST_INTERVAL_NS (100 * MILLISECOND_NS)
#define LONGEST_INTERVAL_NS HOUR_NS
#define LAST_PUSH_NS (5 * SECOND_NS)

struct agent_settings {
	struct profiling_settings profiling;
	int64_t interval_ns;
	struct store_settings store;
	struct destinations destinations;
	struct listen_settings listen;
};

static int option_interval(const char *value, void *field, struct error *err)
{
	int r = option_duration(value, field, err);

	if (r == 0 && (*(int64_t *)field < SHORTEST_INTERVAL_NS || *(int64_t *)field > LONGEST_INTERVAL_NS))
		return error_set(err, -EINVAL, "'%s' is out of range; give 100ms to 1h", value);
	return r;
}

static int option_store_size(const char *value, void *field, struct error *err)
{
	int r = option_size(value, field, err);

	if (r == 0 && *(uint64_t *)field < STORE_LEAST_MAX_BYTES)
		return error_set(err, -EINVAL, "'%s' is too small; give at least %" PRIu64 "K", value,
		                 STORE_LEAST_MAX_BYTES / KIB);
	return r;
}

#define FIELD(name) offsetof(struct agent_settings, name)

static const struct option agent_options[] = {
	{ "interval", 0, "TIME", "How long each profile is (10s)", option_interval, FIELD(interval_ns) },
	{ "store", 0, "DIR", "Where the history is kept (" DEFAULT_STORE_DIR ")", option_text,
	  FIELD(store.dir) },
	{ "retention-size", 0, "SIZE", "The most that the store may take (1GiB)", option_store_size,
	  FIELD(store.max_bytes) },
	{ "retention-time", 0, "TIME", "How long profiles are kept (7d)", option_duration,
	  FIELD(store.max_age_ns) },
	{ "push", 0, "KIND=URL", "Send profiles to pyroscope, parca, otlp or cloud-profiler; may repeat",
	  option_push, FIELD(destinations) },
	{ 0 },
};

struct agent {
	struct agent_settings settings;
	struct pipeline_options options;
	struct targets targets;
	int signal_fd;
	struct service_manager manager;
	struct store_writer *store;
	struct shipper *shipper;
	struct pipeline *pipeline;
	struct agent_server *server;
};

static void agent_done(struct agent *agent)
{
	if (agent->server)
		agent_server_free(agent->server);
	pipeline_free(agent->pipeline);
	if (agent->store)
		store_writer_close(agent->store);
	if (agent->shipper)
		shipper_free(agent->shipper);
	close_fd(&agent->signal_fd);
	service_manager_done(&agent->manager);
	targets_done(&agent->targets);
	destinations_done(&agent->settings.destinations);
	profiling_settings_done(&agent->settings.profiling);
}

static int parse(struct agent_settings *settings, int argc, char **argv, struct error *err)
{
	const struct option_group groups[] = {
		{ "Scope (--all by default)", scope_options, &settings->profiling.scope },
		{ "Sampling", profiling_options, &settings->profiling },
		{ "History", agent_options, settings },
		{ "Page and API", listen_options, &settings->listen },
		{ "Names", symbol_options, &settings->profiling.symbols },
	};
	const struct command_syntax syntax = {
		"agent",
		"Usage: everprof agent [OPTIONS] [SCOPE]\n\n"
		"Profiles continuously, at 19 Hz. Every interval it stores a labelled profile of each "
		"process,\n"
		"and pushes it to any collectors. SIGTERM and Ctrl-C end it after the open interval is "
		"stored.",
		groups,
		COUNT_OF(groups),
	};

	settings->profiling.frequency_hz = DEFAULT_HZ;
	settings->interval_ns = DEFAULT_INTERVAL_NS;
	settings->store.dir = DEFAULT_STORE_DIR;
	return options_parse(&syntax, argc, argv, NULL, err);
}

/* The store counts and reports a batch that it has to drop. */
static void on_batch(void *context, struct profile_batch *batch)
{
	(void)store_writer_submit(((struct agent *)context)->store, batch);
}

static void on_commit(void *context)
{
	shipper_wake(((struct agent *)context)->shipper);
}

static void on_unstored(void *context, struct profile_batch *batch)
{
	shipper_take_unstored(((struct agent *)context)->shipper, batch);
}

static int start(struct agent *agent, struct error *err)
{
	struct agent_settings *settings = &agent->settings;

	service_manager_init(&agent->manager);
	agent->signal_fd = stop_signals_open(NULL, err);
	if (agent->signal_fd < 0)
		return agent->signal_fd;
	agent->options.capture.continuous = true;
	agent->options.interval_ns = settings->interval_ns;
	agent->options.grouping = GROUP_BY_LABELS;
	agent->options.on_batch = on_batch;
	agent->options.context = agent;
	settings->store.committed = on_commit;
	settings->store.unstored = on_unstored;
	settings->store.context = agent;

	/* The sampler comes first, so that a lack of privileges is named as such and leaves no store behind.
	 */
	int r = pipeline_new(&agent->options, &agent->pipeline, err);
	if (r == 0)
		r = agent_server_new(&settings->listen, &agent->server, err);
	if (r == 0)
		r = store_writer_open(&settings->store, &agent->store, err);
	if (r == 0)
		r = shipper_start(settings->store.dir, &settings->destinations, &agent->shipper, err);
	if (r == 0)
		r = agent_server_start(agent->server, settings->store.dir, agent->store,
		                       settings->interval_ns, err);

	/* A name or a cgroup can come back to life; a PID cannot. */
	if (r == 0 && agent->options.capture.scope.kind == SCOPE_PIDS)
		r = targets_watch(&agent->targets, &agent->options.capture.scope, err);
	return r;
}

static void run(struct agent *agent)
{
	const int fds[] = { agent->signal_fd, agent->targets.fd };

	log_info("sampling at %u Hz with %s, into %s", agent->options.capture.frequency_hz,
	         pipeline_measure(agent->pipeline)->sampler, agent->settings.store.dir);
	service_manager_ready(&agent->manager, "Sampling");
	while (!targets_have_ended(&agent->targets)) {
		if (pipeline_run(agent->pipeline, fds, COUNT_OF(fds), monotonic_ns() + SECOND_NS) == 0)
			return;
		if (agent->manager.watchdog_ns)
			service_manager_feed_watchdog(&agent->manager);
	}
	log_info("the profiled processes have ended");
}

static void stop(struct agent *agent)
{
	scoped_value(buffer_done) struct buffer account = { 0 };
	struct sample_counts counts;

	service_manager_stopping(&agent->manager);
	pipeline_finish(agent->pipeline);
	store_writer_flush(agent->store);
	shipper_stop(agent->shipper, LAST_PUSH_NS);

	struct store_counts stored = store_writer_counts(agent->store);
	pipeline_counts(agent->pipeline, &counts);
	sample_counts_describe(&counts, &account);
	log_info("%s", buffer_text(&account));
	log_info("%" PRIu64 " samples stored in %" PRIu64 " profiles; %" PRIu64
	         " samples could not be stored",
	         stored.samples_stored, stored.profiles_stored, stored.samples_dropped);
	shipper_log_summary(agent->shipper);
}

int command_agent(int argc, char **argv)
{
	scoped_value(agent_done) struct agent agent = { .targets = TARGETS_NONE,
		                                        .signal_fd = -1,
		                                        .manager = SERVICE_MANAGER_NONE };
	struct error err;
	int r = parse(&agent.settings, argc, argv, &err);

	if (r != 0)
		return options_exit_status(r, &err);
	r = profiling_settings_apply(&agent.settings.profiling, &agent.options, &err);
	if (r < 0)
		return command_fail(r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE, &err);
	if (start(&agent, &err) < 0)
		return command_fail(EXIT_FAILURE, &err);
	run(&agent);
	stop(&agent);
	return EXIT_SUCCESS;
}
