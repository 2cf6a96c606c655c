#include "label/relabel_rule.h"

#include <strings.h>

#include "base/arith.h"
#include "base/text.h"

#define DEFAULT_SEPARATOR ";"
#define DEFAULT_REGEX "(.*)"
#define DEFAULT_REPLACEMENT "$1"

enum key {
	SOURCE_LABELS = 1 << 0,
	SEPARATOR = 1 << 1,
	REGEX = 1 << 2,
	TARGET_LABEL = 1 << 3,
	REPLACEMENT = 1 << 4,
	MODULUS = 1 << 5,
};

static const char *const key_names[] = { "source_labels", "separator",   "regex",
	                                 "target_label",  "replacement", "modulus" };

/* What Prometheus asks of each action. */
static const struct {
	const char *name;
	unsigned needs, refuses;
} actions[] = {
	[ACTION_REPLACE] = { "replace", TARGET_LABEL },
	[ACTION_KEEP] = { "keep" },
	[ACTION_DROP] = { "drop" },
	[ACTION_KEEP_EQUAL] = { "keepequal", TARGET_LABEL, SEPARATOR | REGEX | REPLACEMENT | MODULUS },
	[ACTION_DROP_EQUAL] = { "dropequal", TARGET_LABEL, SEPARATOR | REGEX | REPLACEMENT | MODULUS },
	[ACTION_HASH_MOD] = { "hashmod", TARGET_LABEL | MODULUS },
	[ACTION_LABEL_MAP] = { "labelmap" },
	[ACTION_LABEL_DROP] = { "labeldrop", 0, ~REGEX },
	[ACTION_LABEL_KEEP] = { "labelkeep", 0, ~REGEX },
	[ACTION_LOWERCASE] = { "lowercase", TARGET_LABEL, REPLACEMENT },
	[ACTION_UPPERCASE] = { "uppercase", TARGET_LABEL, REPLACEMENT },
};

static void rule_free(struct relabel_rule *rule)
{
	array_each(source, &rule->sources)
		free(*source);
	array_done(&rule->sources);
	free(rule->separator);
	free(rule->target);
	free(rule->replacement);
	pattern_free(rule->regex);
	free(rule);
}
DEFINE_SCOPED(struct relabel_rule *, rule_free)

void relabel_rules_done(struct relabel_rules *rules)
{
	array_each(rule, rules)
		rule_free(*rule);
	array_done(rules);
}

static int find_action(const char *name, struct error *err)
{
	scoped_value(buffer_done) struct buffer known = { 0 };

	for (size_t i = 0; i < COUNT_OF(actions); i++) {
		if (strcasecmp(name, actions[i].name) == 0)
			return (int)i;
		buffer_printf(&known, "%s%s", i ? ", " : "", actions[i].name);
	}
	return error_set(err, -EINVAL, "'%s' is not an action; use one of %s", name, buffer_text(&known));
}

static bool differs(const char *text, const char *standard)
{
	return text && !text_equal(text, standard);
}

static unsigned keys_given(const struct relabel_config *config)
{
	return (config->source_label_count ? SOURCE_LABELS : 0) |
	       (differs(config->separator, DEFAULT_SEPARATOR) ? SEPARATOR : 0) |
	       (differs(config->regex, DEFAULT_REGEX) ? REGEX : 0) |
	       (differs(config->target_label, "") ? TARGET_LABEL : 0) |
	       (differs(config->replacement, DEFAULT_REPLACEMENT) ? REPLACEMENT : 0) |
	       (config->modulus ? MODULUS : 0);
}

static int check_keys(const struct relabel_config *config, enum relabel_action action, const char **ret_key,
                      struct error *err)
{
	unsigned given = keys_given(config);
	unsigned missing = actions[action].needs & ~given, surplus = actions[action].refuses & given;

	if (!missing && !surplus)
		return 0;
	*ret_key = key_names[__builtin_ctz(missing ?: surplus)];
	return error_set(err, -EINVAL,
	                 missing ? "the action %s needs %s; add it" : "the action %s takes no %s; remove it",
	                 actions[action].name, *ret_key);
}

static int copy_texts(struct relabel_rule *rule, const struct relabel_config *config)
{
	if (array_reserve(&rule->sources, config->source_label_count) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < config->source_label_count; i++)
		if (!(rule->sources.items[rule->sources.count++] = strdup(config->source_labels[i])))
			return -ENOMEM;
	rule->separator = strdup(config->separator ?: DEFAULT_SEPARATOR);
	rule->target = strdup(config->target_label ?: "");
	rule->replacement = strdup(config->replacement ?: DEFAULT_REPLACEMENT);
	return rule->separator && rule->target && rule->replacement ? 0 : -ENOMEM;
}

int relabel_rules_add(struct relabel_rules *rules, const struct relabel_config *config, const char **ret_key,
                      struct error *err)
{
	*ret_key = "action";
	int action = find_action(config->action ?: "replace", err);
	int r = action < 0 ? action : check_keys(config, action, ret_key, err);
	if (r < 0)
		return r;

	scoped(rule_free) struct relabel_rule *rule = calloc(1, sizeof(*rule));
	if (!rule || copy_texts(rule, config) < 0 || array_reserve(rules, rules->count + 1) < 0)
		return error_no_memory(err);
	rule->action = action;
	rule->modulus = config->modulus;
	*ret_key = "regex";
	if ((r = pattern_compile(config->regex ?: DEFAULT_REGEX, PATTERN_WHOLE, &rule->regex, err)) < 0)
		return r;
	rules->items[rules->count++] = take(rule);
	return 0;
}

bool relabel_rules_read(const struct relabel_rules *rules, const char *key)
{
	array_each(rule, rules) {
		if (text_equal((*rule)->target, key) ||
		    ((*rule)->action == ACTION_LABEL_MAP && pattern_match((*rule)->regex, key, NULL)))
			return true;
		array_each(source, &(*rule)->sources)
			if (text_equal(*source, key))
				return true;
	}
	return false;
}

int relabel_rules_list_keys(const struct relabel_rules *rules, struct labels *keys)
{
	array_each(rule, rules) {
		if (*(*rule)->target && labels_set(keys, (*rule)->target, "yes") < 0)
			return -ENOMEM;
		array_each(source, &(*rule)->sources)
			if (labels_set(keys, *source, "yes") < 0)
				return -ENOMEM;
	}
	return 0;
}
