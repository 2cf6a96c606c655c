#include "unit.h"

#include "cli/agent/agent_health.h"

static void run_for(struct agent_vitals *vitals, int64_t duration_ns)
{
	for (int64_t end_ns = vitals->turned_ns + duration_ns; vitals->turned_ns < end_ns;)
		agent_vitals_turn(vitals, vitals->turned_ns + SECOND_NS);
}

static void assert_health(const struct agent_vitals *vitals, int64_t later_ns, bool healthy, const char *text)
{
	scoped_value(buffer_done) struct buffer line = { 0 };

	assert_int_equal(agent_health_describe(vitals, &(struct ship_statuses){ 0 },
	                                       vitals->turned_ns + later_ns, &line),
	                 healthy);
	assert_string_equal(buffer_text(&line), text);
}

static void a_loop_that_stands_still_is_a_stall(void **state)
{
	struct agent_vitals vitals = { .enabled = true, .interval_ns = HOUR_NS };

	assert_health(&vitals, LOOP_STALL_NS, true, "ok");
	assert_health(&vitals, LOOP_STALL_NS + 1, false, "stalled: samples are not being read");
}

static void a_loop_that_seals_nothing_is_a_stall_while_enabled(void **state)
{
	struct agent_vitals vitals = { .enabled = true, .interval_ns = HOUR_NS };

	run_for(&vitals, HOUR_NS + SEAL_STALL_NS);
	assert_health(&vitals, 0, true, "ok");
	run_for(&vitals, SECOND_NS);
	assert_health(&vitals, 0, false, "stalled: intervals are not being sealed");
	agent_vitals_seal(&vitals);
	assert_health(&vitals, 0, true, "ok");

	vitals.enabled = false;
	run_for(&vitals, DAY_NS);
	assert_health(&vitals, 0, true, "ok");
}

static void a_paused_machine_is_healthy_as_soon_as_the_loop_turns(void **state)
{
	struct agent_vitals vitals = { .enabled = true, .interval_ns = SECOND_NS };

	agent_vitals_turn(&vitals, 2 * HOUR_NS);
	assert_health(&vitals, 0, true, "ok");
}

static void the_store_counts_as_failing_until_it_commits_again(void **state)
{
	struct agent_vitals vitals = { 0 };

	for (int turn = 0; turn < 2; turn++) {
		agent_vitals_note_store(
			&vitals, &(struct store_counts){ .profiles_stored = 5, .profiles_dropped = 1 });
		assert_health(&vitals, 0, true, "degraded: the store is dropping profiles");
	}
	agent_vitals_note_store(&vitals,
	                        &(struct store_counts){ .profiles_stored = 6, .profiles_dropped = 1 });
	assert_health(&vitals, 0, true, "ok");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_loop_that_stands_still_is_a_stall),
		cmocka_unit_test(a_loop_that_seals_nothing_is_a_stall_while_enabled),
		cmocka_unit_test(a_paused_machine_is_healthy_as_soon_as_the_loop_turns),
		cmocka_unit_test(the_store_counts_as_failing_until_it_commits_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
