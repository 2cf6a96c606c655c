#include "base/arith.h"
#include "base/clock.h"
#include "ship/pace.h"
#include "unit.h"

static void test_delays_grow_and_spread(void **state)
{
	struct pace pace = { 0 };

	pace_failed(&pace, LANE_NEW, 0, 0, 0);
	assert_int_equal(pace_ready_ns(&pace, LANE_NEW), 250 * MILLISECOND_NS);
	pace_failed(&pace, LANE_NEW, 0, 0, 7);
	assert_int_equal(pace_ready_ns(&pace, LANE_BACKLOG), 500 * MILLISECOND_NS + 7);
	for (int i = 0; i < 1000; i++)
		pace_failed(&pace, LANE_NEW, 0, 0, UINT64_MAX);
	assert_in_range(pace_ready_ns(&pace, LANE_NEW), 15 * SECOND_NS, 30 * SECOND_NS);
	pace_forgive(&pace);
	assert_int_equal(pace_ready_ns(&pace, LANE_NEW), 0);
}

static void test_the_backlog_holds_up_new_profiles_only_if_the_collector_says_so(void **state)
{
	struct pace pace = { 0 };

	pace_failed(&pace, LANE_BACKLOG, 0, 0, 0);
	assert_int_equal(pace_ready_ns(&pace, LANE_NEW), 0);
	pace_failed(&pace, LANE_BACKLOG, 60 * SECOND_NS, 0, 10 * SECOND_NS);
	pace_forgive(&pace);
	assert_int_equal(pace_ready_ns(&pace, LANE_NEW), 70 * SECOND_NS);
}

static int64_t drain(struct pace *pace, bool overloaded)
{
	pace_drained(pace, 512, KIB, overloaded, 0);
	return pace_ready_ns(pace, LANE_BACKLOG);
}

static void test_overload_slows_the_backlog_for_a_while(void **state)
{
	struct pace pace = { 0 };

	assert_int_equal(drain(&pace, true), SECOND_NS);
	assert_int_equal(drain(&pace, true), 2 * SECOND_NS);
	assert_int_equal(drain(&pace, false), 4 * SECOND_NS);
	assert_int_equal(pace_ready_ns(&pace, LANE_NEW), 0);
	for (int i = 0; i < 30; i++)
		drain(&pace, false);
	assert_int_equal(drain(&pace, false), SECOND_NS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_delays_grow_and_spread),
		cmocka_unit_test(test_the_backlog_holds_up_new_profiles_only_if_the_collector_says_so),
		cmocka_unit_test(test_overload_slows_the_backlog_for_a_while),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
