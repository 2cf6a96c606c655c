#include "unit.h"

#include <string.h>

#include "base/buffer.h"
#include "label/relabel.h"

#define SOURCES(...)                                                                                         \
	.source_labels = (const char *[]){ __VA_ARGS__ },                                                    \
	.source_label_count = COUNT_OF(((const char *[]){ __VA_ARGS__ }))
#define RULES(...)                                                                                           \
	((struct relabel_config[]){ __VA_ARGS__ }), COUNT_OF(((struct relabel_config[]){ __VA_ARGS__ }))

/* "a=1 b=2" */
static struct labels labels_of(const char *text)
{
	scoped(free) char *copy = strdup(text);
	struct labels labels = { 0 };

	for (char *rest, *pair = strtok_r(copy, " ", &rest); pair; pair = strtok_r(NULL, " ", &rest)) {
		char *key = strsep(&pair, "=");

		assert_int_equal(labels_set(&labels, key, pair ?: "yes"), 0);
	}
	return labels;
}

/* `after` is the labels, or "drop", or "undecided". */
static void check(const char *before, const char *certain_keys, const char *after,
                  const struct relabel_config *configs, size_t count)
{
	scoped_value(relabel_rules_done) struct relabel_rules rules = { 0 };
	scoped_value(labels_done) struct labels labels = labels_of(before),
						certain = labels_of(certain_keys ?: "");
	scoped_value(buffer_done) struct buffer text = { 0 };
	const char *key;

	for (size_t i = 0; i < count; i++)
		assert_int_equal(relabel_rules_add(&rules, &configs[i], &key, NULL), 0);
	int outcome = relabel_apply(&rules, &labels, certain_keys ? &certain : NULL, NULL);
	assert_true(outcome >= 0);
	array_each(label, &labels)
		buffer_printf(&text, "%s%s=%s", text.size ? " " : "", label->key, label->value);
	assert_string_equal(outcome == RELABEL_DROP        ? "drop"
	                    : outcome == RELABEL_UNDECIDED ? "undecided"
	                                                   : buffer_text(&text),
	                    after);
}

static void templates_expand_as_in_go(void **state)
{
	static const char *const cases[][2] = {
		{ "$1-$2", "t=ab-cd" },    { "${1}x", "t=abx" }, { "$1x", "" },  { "$tail.", "t=cd." },
		{ "${tail}", "t=cd" },     { "$$1", "t=$1" },    { "$", "t=$" }, { "${1", "t=${1" },
		{ "$3.$9.$01.", "t=..." }, { "$0", "t=ab:cd" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		check("a=ab b=cd t=old", NULL, cases[i][1],
		      RULES({ SOURCES("a", "b"), .separator = ":", .regex = "(.*):(?P<tail>.*?)(z)?",
		              .target_label = "t", .replacement = cases[i][0] },
		            { .action = "labelkeep", .regex = "t" }));
}

static void patterns_are_anchored(void **state)
{
	check("a=redis-server", NULL, "a=redis-server",
	      RULES({ SOURCES("a"), .regex = "redis|server", .action = "drop" }));
	check("a=redis", NULL, "drop", RULES({ SOURCES("a"), .regex = "redis|server", .action = "Drop" }));
	check("a=x", NULL, "drop", RULES({ SOURCES("missing"), .regex = ".+", .action = "keep" }));
}

static void case_changes_beyond_ascii(void **state)
{
	check("a=Éa", NULL, "a=Éa l=éa u=ÉA",
	      RULES({ SOURCES("a"), .target_label = "l", .action = "lowercase" },
	            { SOURCES("a"), .target_label = "u", .action = "uppercase" }));
}

static void names_are_mapped_once(void **state)
{
	check("m_a=1 m_m_b=2", NULL, "a=1 m_a=1 m_b=2 m_m_b=2",
	      RULES({ .regex = "m_(.+)", .action = "labelmap" }));
}

static void exclusions_wait_for_labels_that_may_change(void **state)
{
	const struct relabel_config by_namespace = { SOURCES("namespace"), .regex = "shop",
		                                     .action = "keep" };
	const struct relabel_config by_comm = { SOURCES("comm"), .regex = "sh", .action = "drop" };
	const struct relabel_config by_team = { SOURCES("team"), .regex = "secret", .action = "drop" };

	check("comm=go", "comm", "undecided", RULES(by_namespace));
	check("comm=go", "comm", "comm=go", RULES(by_comm));
	check("comm=sh", "comm", "drop", RULES(by_namespace, by_comm));
	check("comm=go", "comm", "comm=go team=go",
	      RULES({ SOURCES("comm"), .target_label = "team" }, by_team));
	check("comm=go", "comm", "undecided",
	      RULES({ SOURCES("pod"), .regex = "(.+)", .target_label = "comm" }, by_comm));
	check("comm=go", "comm", "undecided",
	      RULES({ SOURCES("pod"), .regex = "x", .target_label = LABEL_PROFILE }));
	check("comm=go", "comm", "undecided",
	      RULES({ SOURCES("comm"), .target_label = "pod", .action = "keepequal" }));
	check("comm=go", "comm", "undecided",
	      RULES({ .regex = "opt_(profile)", .replacement = "__${1}__", .action = "labelmap" }));
	check("comm=go", "comm", "undecided",
	      RULES({ SOURCES("pod"), .regex = "no-(.*)", .target_label = "__${1}__",
	              .replacement = "false" }));
	check("comm=go", "comm", "comm=go", RULES({ .regex = "pod_(.+)", .action = "labelmap" }));
}

static void wrong_rules_name_their_key(void **state)
{
	static const struct {
		struct relabel_config config;
		const char *key;
	} cases[] = {
		{ { .action = "remove" }, "action" },
		{ { 0 }, "target_label" },
		{ { .action = "hashmod", .target_label = "a" }, "modulus" },
		{ { .action = "drop", .regex = "(" }, "regex" },
		{ { .action = "labeldrop", .target_label = "a" }, "target_label" },
		{ { .action = "lowercase", .target_label = "a", .replacement = "b" }, "replacement" },
		{ { .action = "keepequal", .target_label = "a", .regex = "b" }, "regex" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct relabel_rules rules = { 0 };
		const char *key;

		assert_int_equal(relabel_rules_add(&rules, &cases[i].config, &key, NULL), -EINVAL);
		assert_string_equal(key, cases[i].key);
		assert_int_equal(rules.count, 0);
		relabel_rules_done(&rules);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(templates_expand_as_in_go),
		cmocka_unit_test(patterns_are_anchored),
		cmocka_unit_test(case_changes_beyond_ascii),
		cmocka_unit_test(names_are_mapped_once),
		cmocka_unit_test(exclusions_wait_for_labels_that_may_change),
		cmocka_unit_test(wrong_rules_name_their_key),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
