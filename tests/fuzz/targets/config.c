/* The configuration, and its rules at work. The parts: the file; a label's value. Nothing is started. */
#include "cli/agent/agent_config.h"
#include "fuzz.h"

static void apply_rules(const struct relabel_rules *rules, const char *value, bool is_complete)
{
	scoped_value(labels_done) struct labels labels = { 0 }, certain = { 0 };

	require(labels_set(&labels, "service_name", value) == 0 &&
	        labels_set(&labels, "__meta_a_b", "1") == 0);
	require(labels_set(&certain, "service_name", "yes") == 0);
	(void)succeeds(relabel_apply(rules, &labels, is_complete ? NULL : &certain, &err));
	array_each(label, &labels)
		require(text_is_utf8(label->key) && text_is_utf8(label->value) && *label->value);
}

static void run(const struct input *input)
{
	scoped(agent_config_free) struct agent_config *config = NULL;
	scoped_value(buffer_done) struct buffer text = { 0 }, changed = { 0 };
	scoped(free) char *value = part_as_text(input->parts[1]);

	buffer_append(&text, input->parts[0].next, input->parts[0].left);
	if (!succeeds(agent_config_new(&(struct assignments){ 0 }, "c.yaml", &text, &config, &err)))
		return;
	agent_config_list_restart_keys(config, config, &changed);
	require(changed.size == 0);
	apply_rules(&config->settings.rules, value, true);
	apply_rules(&config->settings.rules, value, false);
}

const struct fuzz_target config_target = { "config", run };
