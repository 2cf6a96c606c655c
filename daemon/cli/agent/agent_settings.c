#include "cli/agent/agent_settings.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/view_options.h"

enum {
	DEFAULT_HZ = 19,
	DEFAULT_HEAP_CALLS_PER_SECOND = 10000,
	DEFAULT_PROBED_CALLS_PER_SECOND = 20000,
	LOG_GROUPS = 2,
};
#define DEFAULT_INTERVAL_NS (10 * SECOND_NS)
#define SHORTEST_INTERVAL_NS (100 * MILLISECOND_NS)
#define LONGEST_INTERVAL_NS HOUR_NS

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

static int option_cpu_limit(const char *value, void *field, struct error *err)
{
	if (text_equal(value, "none")) {
		*(double *)field = CPU_LIMIT_NONE;
		return 0;
	}
	if (!text_ends_with(value, "%") || option_percent(value, field, NULL) < 0 || *(double *)field <= 0)
		return error_set(err, -EINVAL,
		                 "'%s' is not a share of one CPU; write it like 2%% or 0.5%%, or none",
		                 value);
	return 0;
}

#define FIELD(name) offsetof(struct agent_settings, name)

static const struct option check_options[] = {
	{ "check-config", 0, NULL, "Check the file, variables and flags, and exit", option_flag,
	  FIELD(only_check) },
	{ 0 },
};

static const struct option file_options[] = {
	{ "config", 0, "FILE", "Read settings from this YAML file, and again when it changes", option_text,
	  FIELD(config_path) },
	{ 0 },
};

static const struct option rhythm_options[] = {
	{ "interval", 0, "TIME", "How long each profile is (10s)", option_interval, FIELD(interval_ns) },
	{ "enabled", 0, "BOOLEAN", "With false, take no samples but serve and ship the history",
	  option_boolean, FIELD(enabled) },
	{ 0 },
};

static const struct option cpu_options[] = {
	{ "cpu-limit", 0, "PERCENT",
	  "Sample less above this share of one CPU, or none (1% for each CPU, at least 5%)", option_cpu_limit,
	  FIELD(cpu_limit) },
	{ "probe-budget", 0, "CALLS",
	  "For calls: pause all probes above so many calls a second (20000); 0 for never", option_number,
	  FIELD(profiling.probes.calls_per_second) },
	{ 0 },
};

static const struct option history_options[] = {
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

void agent_settings_init(struct agent_settings *settings)
{
	*settings = (struct agent_settings){
		.enabled = true,
		.interval_ns = DEFAULT_INTERVAL_NS,
		.profiling.frequency_hz = DEFAULT_HZ,
		.profiling.heap.calls_per_second = DEFAULT_HEAP_CALLS_PER_SECOND,
		.profiling.probes.calls_per_second = DEFAULT_PROBED_CALLS_PER_SECOND,
		.store.dir = DEFAULT_STORE_DIR,
	};
}

void agent_settings_done(struct agent_settings *settings)
{
	profiling_settings_done(&settings->profiling);
	relabel_rules_done(&settings->rules);
	destinations_done(&settings->destinations);
}

struct agent_tables agent_settings_tables(struct agent_settings *settings)
{
	const struct option_group groups[] = {
		{ "Configuration", check_options, settings }, /* a flag only */
		{ NULL, file_options, settings },             /* a flag or a variable */
		{ "Scope (--all by default)", scope_options, &settings->profiling.scope,
		  .alternatives = true },
		{ "Sampling", profiling_options, &settings->profiling },
		{ NULL, probe_options, &settings->profiling.probes },
		{ NULL, rhythm_options, settings },
		{ "Budgets", memory_options, &settings->profiling },
		{ NULL, cpu_options, settings },
		{ "History", history_options, settings },
		{ "Page and API", listen_options, &settings->listen },
		{ "Containers", container_options, &settings->containers },
		{ "Names", symbol_options, &settings->profiling.symbols },
		/* These stay last, since options_parse() brings them itself. */
		{ NULL, log_level_options, &settings->log, .alternatives = true },
		{ NULL, log_format_options, &settings->log },
	};
	struct agent_tables tables = { .count = COUNT_OF(groups) };

	_Static_assert(sizeof(groups) <= sizeof(tables.groups), "struct agent_tables needs more room");
	memcpy(tables.groups, groups, sizeof(groups));
	return tables;
}

struct option_groups agent_tables_flags(const struct agent_tables *tables)
{
	return (struct option_groups){ tables->groups, tables->count - LOG_GROUPS };
}

struct option_groups agent_tables_variables(const struct agent_tables *tables)
{
	return (struct option_groups){ tables->groups + 1, tables->count - 1 };
}

struct option_groups agent_tables_keys(const struct agent_tables *tables)
{
	return (struct option_groups){ tables->groups + 2, tables->count - 2 };
}

bool agent_option_is_live(const struct option *option)
{
	static const char *const live[] = { "enabled",    "type",        "frequency",   "interval",
		                            "label",      "push",        "verbose",     "quiet",
		                            "log-format", "cpu-limit",   "heap-sample", "heap-budget",
		                            "probe",      "probe-reach", "probe-budget" };

	for (size_t i = 0; i < COUNT_OF(live); i++)
		if (text_equal(option->name, live[i]))
			return true;
	return false;
}
