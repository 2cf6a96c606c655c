#include "unit.h"

#include "cli/agent/path_notice.h"

static void run_shell(const char *script)
{
	assert_int_equal(system(script), 0);
}

static void expect_noticed(const char *before, const char *path, const char *change)
{
	scoped(close) int fd = path_notice_open();

	run_shell("rm -rf top moved && mkdir -p top/etc");
	run_shell(before);
	assert_true(path_notice_arm(fd, path));
	run_shell("cat top/etc/c >/dev/null");
	assert_false(path_notice_take(fd));
	run_shell(change);
	assert_true(path_notice_take(fd));
	assert_false(path_notice_take(fd));
}

static void test_each_kind_of_change_is_noticed(void **state)
{
	static const char *const changes[] = {
		"echo b >>top/etc/c", "echo b >top/new && mv top/new top/etc/c",
		"rm top/etc/c",       "chmod 0 top/etc/c",
		"echo b >top/link",   "mv top moved",
	};

	for (size_t i = 0; i < COUNT_OF(changes); i++)
		expect_noticed("echo a >top/etc/c && ln top/etc/c top/link", "top/etc/c", changes[i]);
}

static void test_the_swap_of_a_config_map_is_noticed(void **state)
{
	expect_noticed("cd top/etc && mkdir 1 2 && touch 1/c 2/c && ln -s 1 data && ln -s data/c c && ln -s "
	               "2 ../next",
	               "top/etc/c", "mv -T top/next top/etc/data");
}

static void test_it_vouches_for_no_more_than_it_sees(void **state)
{
	scoped(close) int fd = path_notice_open();

	run_shell(
		"rm -rf top && mkdir -p top/etc && touch top/c && ln -s ../c top/etc/c && ln -s . top/here");
	assert_false(path_notice_arm(fd, "top/etc/c"));
	assert_false(path_notice_arm(fd, "top/here/c"));
	assert_false(path_notice_arm(fd, "top/missing"));
	assert_false(path_notice_arm(fd, "/proc/version"));
	assert_false(path_notice_arm(-1, "top/c"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_kind_of_change_is_noticed),
		cmocka_unit_test(test_the_swap_of_a_config_map_is_noticed),
		cmocka_unit_test(test_it_vouches_for_no_more_than_it_sees),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
