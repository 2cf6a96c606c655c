/* All that the agent can be told, and the tables of options that tell it. */
#pragma once

#include "cli/agent/agent_server.h"
#include "cli/agent/assignments.h"
#include "cli/container_options.h"
#include "cli/profiling_options.h"
#include "label/relabel.h"
#include "ship/destinations.h"
#include "store/writer.h"

struct agent_settings {
	const char *config_path;
	bool only_check;

	bool enabled;
	int64_t interval_ns;
	double cpu_limit; /* in CPUs, or a CPU_LIMIT_ */
	struct profiling_settings profiling;
	struct relabel_rules rules;
	struct containers_options containers;
	struct store_settings store;
	struct destinations destinations;
	struct listen_settings listen;
	struct log_settings log;
};

/* Sets the defaults. */
void agent_settings_init(struct agent_settings *settings);
void agent_settings_done(struct agent_settings *settings);

/* The option tables, bound to one struct agent_settings. */
struct agent_tables {
	struct option_group groups[20];
	size_t count;
};

struct agent_tables agent_settings_tables(struct agent_settings *settings);

/* Those that are flags of the agent's own, variables, and keys of the file. They borrow from `tables`. */
struct option_groups agent_tables_flags(const struct agent_tables *tables);
struct option_groups agent_tables_variables(const struct agent_tables *tables);
struct option_groups agent_tables_keys(const struct agent_tables *tables);

/* Whether a reload puts a change of this option into force. */
bool agent_option_is_live(const struct option *option);
