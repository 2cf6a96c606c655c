#include "unit.h"

#include <string.h>

#include "label/pod_table.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void print_value(void *context, json_t *value)
{
	scoped(free) char *text = value ? json_dumps(value, JSON_COMPACT) : NULL;

	buffer_printf(context, "%s;", text ?: "none");
}

static void a_sieve_keeps_the_same_however_the_input_is_cut(void **state)
{
	static const struct json_shape item[] = { { "a" }, { 0 } };
	static const struct json_shape members[] = { { "items", item, true }, { "b", item }, { 0 } };
	const struct json_shape shape = { .members = members };
	const char *input =
		"{\"x\\\"\": \"}\\\\\", \"items\": [{\"z\": [{\"a\": 0}], \"a\": [1, {\"c\": \"]\"}]},\n"
		"{\"a\": tru}, {}], \"b\": [{\"a\": -1.5, \"aa\": null}, 2]}\n{\"b\":\"\\\"\"}";

	for (size_t cut = 0; cut <= strlen(input); cut++) {
		scoped_value(buffer_done) struct buffer seen = { 0 };
		scoped_value(json_sieve_done) struct json_sieve sieve = { &shape, print_value, print_value,
			                                                  &seen };

		assert_true(json_sieve_feed(&sieve, input, cut));
		assert_true(json_sieve_feed(&sieve, input + cut, strlen(input) - cut));
		assert_true(json_sieve_is_idle(&sieve));
		assert_string_equal(buffer_text(&seen),
		                    "{\"a\":[1,{\"c\":\"]\"}]};none;{};"
		                    "{\"items\":[],\"b\":[{\"a\":-1.5},2]};{\"b\":\"\\\"\"};");
	}
}

static void make_pod(void *context, json_t *object)
{
	scoped(pod_free) struct pod *pod = NULL;

	*(unsigned *)context += pod_new(object, &pod, NULL) == 0;
}

static void damaged_pods_do_no_harm(void **state)
{
	static const char sound[] =
		"{\"metadata\":{\"name\":\"a\",\"namespace\":\"b\",\"uid\":\"c\",\"labels\":{\"d\":\"e\"},"
		"\"ownerReferences\":[{\"kind\":\"Job\",\"name\":\"f-1\",\"controller\":true}]},"
		"\"status\":{\"containerStatuses\":[{\"image\":\"g:1\",\"containerID\":\"x://" ID "\"}]}}";
	static const char damage[] = "{}[]\",:\\ 1\xff";
	const struct json_shape shape = { .members = pod_members };
	unsigned made = 0, tried = 0;

	for (size_t at = 0; at < strlen(sound); at++) {
		for (size_t i = 0; i < sizeof(damage); i++, tried++) {
			scoped_value(json_sieve_done) struct json_sieve sieve = { &shape, make_pod, NULL,
				                                                  &made };

			(void)(json_sieve_feed(&sieve, sound, at) && json_sieve_feed(&sieve, &damage[i], 1) &&
			       json_sieve_feed(&sieve, sound + at + 1, strlen(sound) - at - 1));
		}
	}
	assert_in_range(made, 1, tried - 1);
}

static void put(struct pod_table *table, int number, bool is_gone, int64_t now_ns)
{
	struct pod *pod = calloc(1, sizeof(*pod));

	snprintf(pod->cgroup_uid, sizeof(pod->cgroup_uid), "%d", number);
	assert_int_equal(pod_table_put(table, pod, is_gone, now_ns), 0);
}

static bool has(struct pod_table *table, int number, int64_t now_ns)
{
	struct cgroup_container level = { 0 };

	snprintf(level.pod_uid, sizeof(level.pod_uid), "%d", number);
	return pod_table_find(table, &level, now_ns);
}

static void pods_that_are_gone_are_kept_for_a_while(void **state)
{
	scoped_value(pod_table_done) struct pod_table table = { 0 };

	put(&table, 1, false, 0);
	put(&table, 2, false, 0);
	put(&table, 3, true, 0);
	pod_table_begin_listing(&table);
	put(&table, 1, false, 0);
	pod_table_end_listing(&table, 0);

	pod_table_sweep(&table, POD_TABLE_HOLD_NS - 1);
	assert_int_equal(table.by_uid.count, 3);
	assert_true(has(&table, 3, 1));
	pod_table_sweep(&table, POD_TABLE_HOLD_NS);
	assert_true(has(&table, 1, 1) && !has(&table, 2, 1) && has(&table, 3, 1));
	pod_table_sweep(&table, DAY_NS);
	assert_true(has(&table, 1, DAY_NS) && !has(&table, 3, DAY_NS));
}

static void a_stream_of_short_pods_pushes_out_no_living_one(void **state)
{
	scoped_value(pod_table_done) struct pod_table table = { 0 };

	for (int i = 0; i < 2 * POD_TABLE_MAX_GONE; i++)
		put(&table, i, i > 0, i);
	assert_int_equal(table.by_uid.count, POD_TABLE_MAX_GONE + 1);
	assert_true(has(&table, 0, 0) && !has(&table, 1, 0) && has(&table, 2 * POD_TABLE_MAX_GONE - 1, 0));
}

static void the_old_hierarchies_name_what_the_unified_one_does_not(void **state)
{
	const char *lines = "3:cpu:/docker/" ID "\n1:name=systemd:/system.slice/a.service\n0::/init.scope\n";
	char room[PATH_MAX];

	assert_string_equal(cgroup_telling_path("/system.slice/containerd.service", lines, room),
	                    "/docker/" ID);
	assert_string_equal(cgroup_telling_path("/", lines, room), "/docker/" ID);
	assert_string_equal(cgroup_telling_path("/b/" ID, lines, room), "/b/" ID);
	assert_string_equal(cgroup_telling_path("/b.service", strstr(lines, "1:name"), room), "/b.service");
	assert_string_equal(cgroup_telling_path(NULL, NULL, room), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sieve_keeps_the_same_however_the_input_is_cut),
		cmocka_unit_test(damaged_pods_do_no_harm),
		cmocka_unit_test(pods_that_are_gone_are_kept_for_a_while),
		cmocka_unit_test(a_stream_of_short_pods_pushes_out_no_living_one),
		cmocka_unit_test(the_old_hierarchies_name_what_the_unified_one_does_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
