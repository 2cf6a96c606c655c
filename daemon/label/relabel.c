#include "label/relabel.h"

#include <inttypes.h>
#include <md5.h>

#include "base/text.h"
#include "label/relabel_rule.h"

/* Each rule can double a value, or the number of labels. */
enum {
	MAX_TEXT_BYTES = 16384, /* of a name, a value, and a rule's joined input */
	MAX_LABELS = 2048,
};

/* One rule at work on one set of labels. */
struct step {
	const struct relabel_rule *rule;
	struct labels *labels, *certain;
	const char *input; /* the source labels' values, joined */
	bool input_is_certain;
	struct error *err;
};

static bool is_certain(const struct labels *certain, const char *key)
{
	return !certain || labels_get(certain, key);
}

static int set_certainty(const struct step *step, const char *key, bool is_final)
{
	return step->certain ? labels_set(step->certain, key, is_final ? "yes" : NULL) : 0;
}

static int too_long(const struct step *step)
{
	return error_set(step->err, -E2BIG, "a rule reads or makes a text of over %d bytes", MAX_TEXT_BYTES);
}

static int set_label(const struct step *step, const char *key, const struct buffer *value, bool is_final)
{
	if (value->size > MAX_TEXT_BYTES || strlen(key) > MAX_TEXT_BYTES)
		return too_long(step);
	if (step->labels->count >= MAX_LABELS && value->size && !labels_get(step->labels, key))
		return error_set(step->err, -E2BIG, "the rules make over %d labels", MAX_LABELS);
	if (value->failed || labels_set(step->labels, key, buffer_text(value)) < 0 ||
	    set_certainty(step, key, is_final) < 0)
		return error_no_memory(step->err);
	return RELABEL_KEEP;
}

static int exclude(const struct step *step, bool drops_on_match)
{
	if (!step->input_is_certain)
		return RELABEL_UNDECIDED;

	int matches = pattern_match(step->rule->regex, step->input, step->err);
	return matches < 0 ? matches : matches == drops_on_match ? RELABEL_DROP : RELABEL_KEEP;
}

static int exclude_by_equality(const struct step *step, bool drops_if_equal)
{
	if (!step->input_is_certain || !is_certain(step->certain, step->rule->target))
		return RELABEL_UNDECIDED;

	bool is_equal = text_equal(labels_get(step->labels, step->rule->target) ?: "", step->input);
	return is_equal == drops_if_equal ? RELABEL_DROP : RELABEL_KEEP;
}

static int replace(const struct step *step)
{
	scoped_value(buffer_done) struct buffer key = { 0 }, value = { 0 };
	int matches = pattern_match(step->rule->regex, step->input, step->err);

	if (matches <= 0)
		return matches;
	pattern_expand(step->rule->regex, step->input, step->rule->target, MAX_TEXT_BYTES, &key);
	pattern_expand(step->rule->regex, step->input, step->rule->replacement, MAX_TEXT_BYTES, &value);
	value.failed |= key.failed;
	return key.size ? set_label(step, buffer_text(&key), &value, step->input_is_certain) : RELABEL_KEEP;
}

static int hash_mod(const struct step *step)
{
	scoped_value(buffer_done) struct buffer value = { 0 };
	uint8_t digest[MD5_DIGEST_LENGTH];
	uint64_t number = 0;
	MD5_CTX hash;

	MD5Init(&hash);
	MD5Update(&hash, (const uint8_t *)step->input, strlen(step->input));
	MD5Final(digest, &hash);
	for (size_t i = sizeof(digest) - sizeof(number); i < sizeof(digest); i++)
		number = number << 8 | digest[i];
	buffer_printf(&value, "%" PRIu64, number % step->rule->modulus);
	return set_label(step, step->rule->target, &value, step->input_is_certain);
}

static int change_case(const struct step *step, bool to_upper)
{
	scoped_value(buffer_done) struct buffer value = { 0 };

	text_change_case(step->input, to_upper, &value);
	return set_label(step, step->rule->target, &value, step->input_is_certain);
}

static int map_label(const struct step *step, const struct label *label)
{
	scoped_value(buffer_done) struct buffer key = { 0 }, value = { 0 };

	pattern_expand(step->rule->regex, label->key, step->rule->replacement, MAX_TEXT_BYTES, &key);
	buffer_append_text(&value, label->value);
	value.failed |= key.failed;
	return key.size ? set_label(step, buffer_text(&key), &value, is_certain(step->certain, label->key))
	                : RELABEL_KEEP;
}

/* The actions that go by the labels' names. */
static int act_on_names(const struct step *step)
{
	scoped_value(labels_done) struct labels before = { 0 };
	enum relabel_action action = step->rule->action;

	if (labels_set_all(&before, step->labels) < 0)
		return error_no_memory(step->err);
	array_each(label, &before) {
		int matches = pattern_match(step->rule->regex, label->key, step->err), r = matches;

		if (action == ACTION_LABEL_MAP && matches > 0)
			r = map_label(step, label);
		else if (action != ACTION_LABEL_MAP && matches == (action == ACTION_LABEL_DROP))
			labels_remove(step->labels, label->key);
		if (r < 0)
			return r;
	}
	return RELABEL_KEEP;
}

static int act(const struct step *step)
{
	enum relabel_action action = step->rule->action;

	switch (action) {
	case ACTION_REPLACE:
		return replace(step);
	case ACTION_KEEP:
	case ACTION_DROP:
		return exclude(step, action == ACTION_DROP);
	case ACTION_KEEP_EQUAL:
	case ACTION_DROP_EQUAL:
		return exclude_by_equality(step, action == ACTION_DROP_EQUAL);
	case ACTION_HASH_MOD:
		return hash_mod(step);
	case ACTION_LOWERCASE:
	case ACTION_UPPERCASE:
		return change_case(step, action == ACTION_UPPERCASE);
	default:
		return act_on_names(step);
	}
}

/* A template that starts with a group is taken to give none of our names, as no pod's label starts so. */
static bool may_expand_to(const char *template, const char *name)
{
	size_t fixed = strcspn(template, "$");

	return template[fixed] ? fixed && strncmp(template, name, fixed) == 0 : text_equal(template, name);
}

static int doubt_about_key(const char *template)
{
	return may_expand_to(template, LABEL_PROFILE) || may_expand_to(template, LABEL_TYPES)
	               ? RELABEL_UNDECIDED
	               : RELABEL_KEEP;
}

/* Whether it matches now or not, a rule that reads what may change may yet write its target. */
static int spread_doubt(const struct step *step)
{
	const char *target = step->rule->target;

	if (step->certain && step->rule->action == ACTION_LABEL_MAP)
		return doubt_about_key(step->rule->replacement);
	if (step->input_is_certain || !*target || step->rule->action == ACTION_KEEP_EQUAL ||
	    step->rule->action == ACTION_DROP_EQUAL)
		return RELABEL_KEEP;
	if (strchr(target, '$'))
		labels_done(step->certain);
	labels_remove(step->certain, target);
	return doubt_about_key(target);
}

static int apply_rule(struct step *step)
{
	scoped_value(buffer_done) struct buffer input = { 0 };
	const struct relabel_rule *rule = step->rule;

	step->input_is_certain = true;
	array_each(source, &rule->sources) {
		buffer_append_text(&input, source == rule->sources.items ? "" : rule->separator);
		buffer_append_text(&input, labels_get(step->labels, *source) ?: "");
		step->input_is_certain &= is_certain(step->certain, *source);
		if (input.size > MAX_TEXT_BYTES)
			return too_long(step);
	}
	if (input.failed)
		return error_no_memory(step->err);
	step->input = buffer_text(&input);
	return act(step) ?: spread_doubt(step);
}

int relabel_apply(const struct relabel_rules *rules, struct labels *labels, struct labels *certain,
                  struct error *err)
{
	int outcome = RELABEL_KEEP;

	array_each(rule, rules) {
		int r = apply_rule(&(struct step){ *rule, labels, certain, .err = err });

		if (r < 0 || r == RELABEL_DROP)
			return r;
		outcome = r ?: outcome;
	}
	return outcome;
}
