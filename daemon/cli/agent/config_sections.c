#include "cli/agent/config_sections.h"

#include "base/arith.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/options.h"

static int set_destination_values(struct destination *destination, const struct destination_key *key,
                                  const struct config_node *entry, struct error *err)
{
	scoped(array) struct config_nodes values = { 0 };
	int r = key->shape == KEY_MAP             ? config_node_entries(entry, &values, err)
	        : key->shape == KEY_LIST          ? config_node_items(entry, &values, err)
	        : array_push(&values, *entry) < 0 ? error_no_memory(err)
	                                          : 0;

	if (r < 0)
		return r;
	array_each(value, &values) {
		const char *text;

		if (config_node_is_null(value))
			continue;
		if ((r = config_node_text(value, &text, err)) < 0)
			return r;
		r = key->shape == KEY_MAP
		            ? destination_set_entry(destination, key->name, value->key, text, err)
		            : destination_set(destination, key->name, text, err);
		if (r < 0)
			return config_node_blame(value, r, err);
	}
	return 0;
}

static int read_destination_entry(struct destination *destination, const struct config_node *entry,
                                  struct error *err)
{
	const struct destination_key *key = destination_find_key(entry->key);
	struct spelling spelling = { .given = entry->key };

	if (key)
		return set_destination_values(destination, key, entry, err);
	for (key = destination_keys; key->name; key++)
		spelling_consider(&spelling, key->name);
	return config_node_unknown(entry, &spelling, err);
}

static int read_destination(const struct config_node *item, struct destinations *destinations,
                            struct error *err)
{
	scoped_value(destination_done) struct destination destination = { 0 };
	scoped(array) struct config_nodes entries = { 0 };
	int r = config_node_entries(item, &entries, err);

	for (size_t i = 0; r == 0 && i < entries.count; i++)
		r = read_destination_entry(&destination, &entries.items[i], err);
	if (r < 0)
		return r;
	r = destination_finish(&destination, err) ?: destinations_add(destinations, &destination, err);
	return r < 0 ? config_node_blame(item, r, err) : 0;
}

int config_read_destinations(const struct config_node *list, struct destinations *destinations,
                             struct error *err)
{
	scoped(array) struct config_nodes items = { 0 };
	int r = config_node_items(list, &items, err);

	for (size_t i = 0; r == 0 && i < items.count; i++)
		r = read_destination(&items.items[i], destinations, err);
	return r;
}

struct rule_draft {
	struct relabel_config config;
	struct text_list sources;
};

static void rule_draft_done(struct rule_draft *draft)
{
	array_done(&draft->sources);
}

/* As in Prometheus, `replacement:` with nothing after it is the empty text, and not the default. */
static int read_rule_text(const struct config_node *entry, void *field, struct error *err)
{
	*(const char **)field = "";
	return config_node_is_null(entry) ? 0 : config_node_text(entry, field, err);
}

static int read_rule_sources(const struct config_node *entry, void *field, struct error *err)
{
	scoped(array) struct config_nodes items = { 0 };
	int r = config_node_items(entry, &items, err);

	if (r < 0)
		return r;
	array_each(item, &items) {
		const char *name;

		if ((r = config_node_text(item, &name, err)) < 0)
			return r;
		r = strpbrk(name, ", ")
		            ? error_set(err, -EINVAL, "'%s' is not one label; write a list as [a, b]", name)
		            : option_text_list(name, field, err);
		if (r < 0)
			return config_node_blame(item, r, err);
	}
	return 0;
}

static int read_rule_number(const struct config_node *entry, void *field, struct error *err)
{
	const char *text;
	int r = read_rule_text(entry, &text, err);

	if (r == 0 && *text && (r = parse_number(text, 0, UINT64_MAX, field, err)) < 0)
		return config_node_blame(entry, r, err);
	return r;
}

#define FIELD(name) offsetof(struct rule_draft, name)

static const struct {
	const char *name;
	int (*read)(const struct config_node *entry, void *field, struct error *err);
	size_t offset;
} rule_keys[] = {
	{ "source_labels", read_rule_sources, FIELD(sources) },
	{ "separator", read_rule_text, FIELD(config.separator) },
	{ "regex", read_rule_text, FIELD(config.regex) },
	{ "modulus", read_rule_number, FIELD(config.modulus) },
	{ "target_label", read_rule_text, FIELD(config.target_label) },
	{ "replacement", read_rule_text, FIELD(config.replacement) },
	{ "action", read_rule_text, FIELD(config.action) },
};

static int read_rule_entry(struct rule_draft *draft, const struct config_node *entry, struct error *err)
{
	struct spelling spelling = { .given = entry->key };

	for (size_t i = 0; i < COUNT_OF(rule_keys); i++) {
		if (text_equal(rule_keys[i].name, entry->key))
			return rule_keys[i].read(entry, (char *)draft + rule_keys[i].offset, err);
		spelling_consider(&spelling, rule_keys[i].name);
	}
	return config_node_unknown(entry, &spelling, err);
}

static int read_rule(const struct config_node *item, struct relabel_rules *rules, struct error *err)
{
	scoped_value(rule_draft_done) struct rule_draft draft = { 0 };
	scoped(array) struct config_nodes entries = { 0 };
	const char *faulty_key = "";
	int r = config_node_entries(item, &entries, err);

	for (size_t i = 0; r == 0 && i < entries.count; i++)
		r = read_rule_entry(&draft, &entries.items[i], err);
	if (r < 0)
		return r;
	draft.config.source_labels = draft.sources.items;
	draft.config.source_label_count = draft.sources.count;
	if ((r = relabel_rules_add(rules, &draft.config, &faulty_key, err)) == 0)
		return 0;
	array_each(entry, &entries)
		if (text_equal(entry->key, faulty_key))
			return config_node_blame(entry, r, err);
	return config_node_blame(item, r, err);
}

int config_read_rules(const struct config_node *list, struct relabel_rules *rules, struct error *err)
{
	scoped(array) struct config_nodes items = { 0 };
	int r = config_node_items(list, &items, err);

	for (size_t i = 0; r == 0 && i < items.count; i++)
		r = read_rule(&items.items[i], rules, err);
	return r;
}
