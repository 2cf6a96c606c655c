#include "unit.h"

#include "capture/scope_filter.h"

static bool takes(struct scope_filter *filter, int kind, uint32_t pid, uint32_t tid, const char *text)
{
	return scope_filter_takes_event(
		filter, &(struct process_event){ .kind = kind, .pid = pid, .tid = tid, .text = text });
}

static bool takes_fork(struct scope_filter *filter, uint32_t parent, uint32_t child)
{
	struct process_event event = {
		.kind = EVENT_FORK, .pid = child, .tid = child, .parent_pid = parent, .text = ""
	};

	return scope_filter_takes_event(filter, &event);
}

static struct scope_filter filter_of(int kind)
{
	struct capture_scope scope = {
		.kind = kind, .pids = &(uint32_t){ 10 }, .pid_count = 1, .comm = "wanted"
	};
	struct scope_filter filter;

	assert_int_equal(scope_filter_init(&filter, &scope), 0);
	return filter;
}

static void a_reused_pid_leaves_the_scope(void **state)
{
	scoped_value(scope_filter_done) struct scope_filter filter = filter_of(SCOPE_PIDS);

	assert_true(takes_fork(&filter, 10, 11) && takes_fork(&filter, 11, 12));
	assert_true(takes(&filter, EVENT_EXIT, 11, 11, ""));
	assert_true(scope_filter_has(&filter, 11));
	assert_false(takes_fork(&filter, 5, 11));
	assert_false(scope_filter_has(&filter, 11));
	assert_true(scope_filter_has(&filter, 12));
}

static void a_command_is_sampled_from_its_exec(void **state)
{
	scoped_value(scope_filter_done) struct scope_filter filter = filter_of(SCOPE_COMMAND);

	assert_false(scope_filter_has(&filter, 10));
	assert_true(takes(&filter, EVENT_EXEC, 10, 10, "make"));
	assert_true(scope_filter_has(&filter, 10));
}

static void the_name_of_a_process_counts_and_that_of_a_thread_does_not(void **state)
{
	scoped_value(scope_filter_done) struct scope_filter filter = filter_of(SCOPE_COMM);

	assert_false(takes(&filter, EVENT_EXEC, 20, 20, "wanted2"));
	assert_false(takes(&filter, EVENT_RENAME, 20, 21, "wanted"));
	assert_true(takes(&filter, EVENT_RENAME, 20, 20, "wanted"));
	assert_true(takes(&filter, EVENT_EXEC, 30, 30, "wanted"));
}

static void other_pid_namespaces_are_never_in_scope(void **state)
{
	scoped_value(scope_filter_done) struct scope_filter filter = filter_of(SCOPE_ALL);

	assert_true(takes_fork(&filter, 0, 7));
	assert_false(takes(&filter, EVENT_MAP, 0, 0, "/bin/true"));
	assert_false(takes(&filter, EVENT_EXIT, UINT32_MAX, UINT32_MAX, ""));
	assert_true(takes(&filter, EVENT_LOSS, 0, 0, ""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reused_pid_leaves_the_scope),
		cmocka_unit_test(a_command_is_sampled_from_its_exec),
		cmocka_unit_test(the_name_of_a_process_counts_and_that_of_a_thread_does_not),
		cmocka_unit_test(other_pid_namespaces_are_never_in_scope),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
