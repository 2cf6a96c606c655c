#include "cli/agent/agent_config.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "cli/agent/config_sections.h"

/* Also the most that a ConfigMap can hold. */
#define MOST_FILE_BYTES MIB

#define KEY_DESTINATIONS "destinations"
#define KEY_RULES "relabel_configs"

void agent_config_free(struct agent_config *config)
{
	if (!config)
		return;
	agent_settings_done(&config->settings);
	assignments_done(&config->assignments);
	free(config);
}

int agent_config_read_file(const char *path, bool at_start, struct buffer *text, struct error *err)
{
	scoped(close) int fd =
		at_start ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY) : open_regular_at(AT_FDCWD, path);
	int r = fd >= 0 ? read_to_end(fd, MOST_FILE_BYTES, text) : at_start ? negative_errno() : fd;

	if (r == -EFBIG)
		return error_set(err, r, "%s is over 1 MiB, too large for a configuration; check --config",
		                 path);
	if (r == -ENODEV)
		return error_set(err, r, "%s is not a regular file, so it is read only at the start", path);
	return r < 0 ? error_code(err, r, "cannot read the configuration %s", path) : 0;
}

/* Options go into the assignments, and sections straight into the settings. */
static int read_entry(struct agent_config *config, struct option_groups keys, const struct config_node *entry,
                      struct error *err)
{
	struct spelling spelling = { .given = entry->key };
	struct option_name nearest;
	const struct option *option = option_of_key(keys, entry->key, &spelling, &nearest);

	if (option)
		return assignments_add_entry(&config->assignments, option, entry, err);
	if (text_equal(entry->key, KEY_DESTINATIONS))
		return config_read_destinations(entry, &config->settings.destinations, err);
	if (text_equal(entry->key, KEY_RULES))
		return config_read_rules(entry, &config->settings.rules, err);
	spelling_consider(&spelling, KEY_DESTINATIONS);
	spelling_consider(&spelling, KEY_RULES);
	return config_node_unknown(entry, &spelling, err);
}

static int check_values(const struct assignments *assignments, const char *path, struct error *err)
{
	scoped_value(agent_settings_done) struct agent_settings scratch;

	agent_settings_init(&scratch);

	struct agent_tables tables = agent_settings_tables(&scratch);
	return assignments_apply(assignments, agent_tables_keys(&tables), path, err);
}

static int read_text(struct agent_config *config, struct option_groups keys, const char *path,
                     const struct buffer *text, struct error *err)
{
	scoped_value(config_yaml_done) struct config_yaml file = { 0 };
	scoped(array) struct config_nodes entries = { 0 };
	int r = config_yaml_parse(&file, path, text, err);
	struct config_node root = config_yaml_root(&file);

	if (r == 0)
		r = config_node_entries(&root, &entries, err);
	for (size_t i = 0; r == 0 && i < entries.count; i++)
		r = read_entry(config, keys, &entries.items[i], err);
	config->file_hash = hash_bytes(buffer_text(text), text->size);
	return r < 0 ? r : check_values(&config->assignments, path, err);
}

int agent_config_new(const struct assignments *given, const char *path, const struct buffer *text,
                     struct agent_config **ret, struct error *err)
{
	scoped(agent_config_free) struct agent_config *config = calloc(1, sizeof(*config));

	if (!config)
		return error_no_memory(err);
	agent_settings_init(&config->settings);

	struct agent_tables tables = agent_settings_tables(&config->settings);
	struct option_groups all = { tables.groups, tables.count };
	int r = text ? read_text(config, agent_tables_keys(&tables), path, text, err) : 0;
	if (r < 0 || (r = assignments_add_all(&config->assignments, given, err)) < 0)
		return r;
	assignments_drop_overridden(&config->assignments, all);
	if ((r = assignments_apply(&config->assignments, all, path, err)) < 0)
		return r;
	*ret = take(config);
	return 0;
}

int agent_config_load(struct assignments *given, const char *path, struct agent_config **ret,
                      struct error *err)
{
	scoped(agent_config_free) struct agent_config *without_file = NULL;
	scoped_value(buffer_done) struct buffer text = { 0 };
	struct agent_tables tables = agent_settings_tables(&(struct agent_settings){ 0 });
	int r = assignments_add_variables(given, agent_tables_variables(&tables), err);

	if (r < 0 || (r = agent_config_new(given, NULL, NULL, &without_file, err)) < 0)
		return r;
	if (!path) /* A fault in the agent's file is logged as the variables say. */
		log_settings_apply(&without_file->settings.log);
	path = path ?: without_file->settings.config_path;
	if (!path) {
		*ret = take(without_file);
		return 0;
	}
	return agent_config_read_file(path, true, &text, err)
	               ?: agent_config_new(given, path, &text, ret, err);
}

void agent_config_list_restart_keys(const struct agent_config *a, const struct agent_config *b,
                                    struct buffer *out)
{
	struct agent_tables tables = agent_settings_tables(&(struct agent_settings){ 0 });
	struct option_groups keys = agent_tables_keys(&tables);

	for (size_t i = 0; i < keys.count; i++)
		for (const struct option *option = keys.items[i].options; option->name; option++)
			if (!agent_option_is_live(option) &&
			    !assignments_agree(&a->assignments, &b->assignments, option))
				buffer_printf(out, "%s%s", out->size ? ", " : "", option_key(option).text);
}
