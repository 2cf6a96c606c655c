#include "unit.h"

#include "base/text.h"
#include "cli/agent/agent_config.h"

#define FLAGS(...) ((char *[]){ "agent", __VA_ARGS__, NULL })
#define NO_FLAGS ((char *[]){ "agent", NULL })

static struct agent_config *load_bytes(const char *bytes, size_t size, char **argv)
{
	scoped_value(agent_settings_done) struct agent_settings scratch = { 0 };
	scoped_value(assignments_done) struct assignments given = { 0 };
	scoped_value(buffer_done) struct buffer text = { 0 };
	struct agent_tables tables = agent_settings_tables(&scratch);
	struct option_groups flags = agent_tables_flags(&tables);
	struct command_syntax syntax = {
		"agent", "", flags.items, flags.count, .on_option = assignments_add_flag, .context = &given
	};
	struct agent_config *config = NULL;
	struct error err = { "" };
	int argc = 0;

	while (argv[argc])
		argc++;
	buffer_append(&text, bytes, size);
	if (options_parse(&syntax, argc, argv, NULL, &err) < 0 ||
	    assignments_add_variables(&given, agent_tables_variables(&tables), &err) < 0 ||
	    agent_config_new(&given, "c.yaml", &text, &config, &err) < 0)
		fail_msg("%s", err.message);
	return config;
}

static struct agent_config *load(const char *text, char **argv)
{
	return load_bytes(text, strlen(text), argv);
}

static void a_file_means_the_same_however_it_was_saved(void **state)
{
	static const char *const spellings[] = {
		"frequency: 97\nenabled: false\nall: true\nlabel:\n  v: 1.10\n",
		"frequency: 97\r\nenabled: no\r\nall: yes\r\nlabel:\r\n  v: 1.10\r\n",
		"frequency: 97\renabled: Off\rall: ON\rlabel: v=1.10",
		"\xef\xbb\xbf"
		"frequency: '97'\nenabled: \"false\"\nall: y\nlabel: [v=1.10]",
		"\xef\xbb\xbf# note\n---\nfrequency: \" 97 \"  # note\nenabled: 0\nall: 1\nlabel:\n- v: "
		"'1.10'\n...\n",
		"---\n---\nfrequency: |\n  97\nenabled: FALSE\nall: True\nlabel: {v: 1.10, w: }\nlisten: "
		"''\nstore:\npush: "
		"~\n---\n",
		"{\n\t\"frequency\": 97,\n\t\"enabled\": false,\n\t\"all\": true,\n\t\"label\": {\"v\": "
		"\"1.10\"}\n}",
	};

	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		scoped(agent_config_free) struct agent_config *config = load(spellings[i], NO_FLAGS);

		assert_int_equal(config->settings.profiling.frequency_hz, 97);
		assert_false(config->settings.enabled);
		assert_true(config->settings.profiling.scope.all);
		assert_string_equal(labels_get(&config->settings.profiling.labels, "v"), "1.10");
		assert_string_equal(config->settings.store.dir, "/var/lib/everprof");
	}
}

static void utf16_is_read(void **state)
{
	static const char text[] = "\xff\xfe"
				   "a\0l\0l\0:\0 \0o\0n\0\r\0\n\0";
	scoped(agent_config_free) struct agent_config *config = load_bytes(text, sizeof(text) - 1, NO_FLAGS);

	assert_true(config->settings.profiling.scope.all);
}

static void an_empty_file_gives_the_defaults(void **state)
{
	static const char *const empties[] = {
		"",      "\n", "\xef\xbb\xbf", "# note",
		"---\n", "{}", "null",         "destinations:\nrelabel_configs: []\nlabel: {}\npid: []"
	};

	for (size_t i = 0; i < COUNT_OF(empties); i++) {
		scoped(agent_config_free) struct agent_config *config = load(empties[i], NO_FLAGS);

		assert_true(config->settings.enabled);
		assert_int_equal(config->settings.profiling.frequency_hz, 19);
		assert_int_equal(config->settings.interval_ns, 10 * SECOND_NS);
	}
}

static void an_empty_list_of_types_is_none(void **state)
{
	scoped(agent_config_free) struct agent_config *config = load("type: []", NO_FLAGS);

	assert_true(config->settings.profiling.types.is_given);
	assert_int_equal(config->settings.profiling.types.set, 0);
}

static void flags_beat_variables_which_beat_the_file(void **state)
{
	setenv("EVERPROF_FREQUENCY", "2", 1);
	setenv("EVERPROF_INTERVAL", "2s", 1);
	setenv("EVERPROF_LABEL", "a=variable, b=variable", 1);
	setenv("EVERPROF_VERBOSE", "off", 1);
	scoped(agent_config_free) struct agent_config *config =
		load("frequency: 1\ninterval: 1s\nretention_time: 1d\nverbose: true\n"
	             "label: {a: file, b: file, ab: file}\ndebug_dir: [/usr, /etc]",
	             FLAGS("-F3", "--label", "a=flag", "--debug-dir", "/"));
	const struct agent_settings *settings = &config->settings;
	for (const char *const *name = (const char *[]){ "EVERPROF_FREQUENCY", "EVERPROF_INTERVAL",
	                                                 "EVERPROF_LABEL", "EVERPROF_VERBOSE", NULL };
	     *name; name++)
		unsetenv(*name);

	assert_int_equal(settings->profiling.frequency_hz, 3);
	assert_int_equal(settings->interval_ns, 2 * SECOND_NS);
	assert_int_equal(settings->store.max_age_ns, DAY_NS);
	assert_false(settings->log.verbose);
	assert_string_equal(labels_get(&settings->profiling.labels, "a"), "flag");
	assert_string_equal(labels_get(&settings->profiling.labels, "b"), "variable");
	assert_string_equal(labels_get(&settings->profiling.labels, "ab"), "file");
	assert_int_equal(settings->profiling.symbols.debug_dirs.count, 1);
}

static void a_flag_beats_its_alternatives_in_the_file(void **state)
{
	scoped(agent_config_free) struct agent_config *config =
		load("pid: [1, 2]\nverbose: yes", FLAGS("--comm", "x", "-q"));

	assert_int_equal(config->settings.profiling.scope.pids.count, 0);
	assert_string_equal(config->settings.profiling.scope.comm, "x");
	assert_true(config->settings.log.quiet && !config->settings.log.verbose);
}

static void destinations_share_keys_by_anchors(void **state)
{
	scoped(agent_config_free) struct agent_config *config =
		load("destinations:\n"
	             "  - &first {kind: pyroscope, url: 'http://localhost:1', tenant: a, headers: {X-A: 1}}\n"
	             "  - {tenant: b, <<: *first}\n",
	             FLAGS("--push", "pyroscope=http://localhost:2"));
	const struct destinations *destinations = &config->settings.destinations;

	assert_int_equal(destinations->count, 3);
	assert_string_equal(destinations->items[1].tenant, "b");
	assert_string_equal(destinations->items[1].url, "http://localhost:1");
	assert_int_equal(destinations->items[1].headers.count, 1);
}

static void rules_are_read_as_prometheus_reads_them(void **state)
{
	scoped_value(labels_done) struct labels labels = { 0 };
	scoped(agent_config_free) struct agent_config *config =
		load("relabel_configs:\n"
	             "  - {source_labels: [a, b], separator: ' ', target_label: both}\n"
	             "  - {source_labels: a, modulus: '1', action: HashMod, target_label: shard}\n"
	             "  - {target_label: a, replacement: ''}\n"
	             "  - {source_labels: [b], target_label: c, replacement: null}\n",
	             NO_FLAGS);

	labels_set(&labels, "a", "x");
	labels_set(&labels, "b", "y");
	assert_int_equal(relabel_apply(&config->settings.rules, &labels, NULL, NULL), RELABEL_KEEP);
	assert_string_equal(labels_get(&labels, "both"), "x y");
	assert_string_equal(labels_get(&labels, "shard"), "0");
	assert_null(labels_get(&labels, "a"));
	assert_null(labels_get(&labels, "c"));
}

static void only_keys_that_a_reload_cannot_change_need_a_restart(void **state)
{
	scoped_value(buffer_done) struct buffer keys = { 0 };
	scoped(agent_config_free) struct agent_config *a =
		load("all: no\nlisten: none\nsampler: bpf", FLAGS("--store", "s"));
	scoped(agent_config_free) struct agent_config *b =
		load("frequency: 1\nstore: t\nsampler: bpf\nretention_size: 2G", FLAGS("--store", "s"));

	agent_config_list_restart_keys(a, b, &keys);
	assert_string_equal(buffer_text(&keys), "retention_size, listen");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_means_the_same_however_it_was_saved),
		cmocka_unit_test(utf16_is_read),
		cmocka_unit_test(an_empty_file_gives_the_defaults),
		cmocka_unit_test(an_empty_list_of_types_is_none),
		cmocka_unit_test(flags_beat_variables_which_beat_the_file),
		cmocka_unit_test(a_flag_beats_its_alternatives_in_the_file),
		cmocka_unit_test(destinations_share_keys_by_anchors),
		cmocka_unit_test(rules_are_read_as_prometheus_reads_them),
		cmocka_unit_test(only_keys_that_a_reload_cannot_change_need_a_restart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
