/* Hours of a fleet's bad days, on a made-up clock. A request is one point. */
#include "base/arith.h"
#include "base/clock.h"
#include "ship/agenda.h"
#include "unit.h"

#define INTERVAL_NS (10 * SECOND_NS)

enum {
	INTERVALS = 720,
	PER_INTERVAL = 20,
	POINTS = INTERVALS * PER_INTERVAL,
};

struct world {
	bool (*fails)(int64_t point, int64_t now_ns); /* with a server error */
	int64_t latency_ns;

	struct agenda agenda;
	int64_t now_ns;
	unsigned attempts[POINTS], arrivals[POINTS], given_up, requests;
	size_t most_spans;
};

static void attempt(struct world *world, const struct turn *turn)
{
	struct agenda *agenda = &world->agenda;
	struct span point = { turn->points.first, turn->points.first + 1 };
	enum blame blame;

	world->now_ns += world->latency_ns;
	world->requests++;
	world->attempts[point.first]++;
	if (!world->fails(point.first, world->now_ns)) {
		world->arrivals[point.first]++;
		assert_int_equal(agenda_settle(agenda, point), 0);
		agenda_passed(agenda);
	} else if ((blame = agenda_server_error(agenda, point, world->now_ns)) == BLAME_GIVE_UP) {
		world->given_up++;
		assert_int_equal(agenda_settle(agenda, point), 0);
	} else if (blame == BLAME_UNCLEAR) {
		pace_failed(&agenda->pace, turn_lane(turn), 0, world->now_ns, world->requests * 7919000003U);
	}
	world->most_spans = max(world->most_spans, agenda->unsent.count);
}

static void work_until(struct world *world, int64_t end_ns)
{
	while (world->now_ns < end_ns) {
		struct turn turn = agenda_next(&world->agenda, world->now_ns);

		if (turn.due_ns > world->now_ns)
			world->now_ns = min(turn.due_ns, end_ns);
		else
			attempt(world, &turn);
	}
}

static struct world *live(bool (*fails)(int64_t point, int64_t now_ns), int64_t latency_ns)
{
	struct world *world = calloc(1, sizeof(*world));

	assert_non_null(world);
	world->fails = fails;
	world->latency_ns = latency_ns;
	assert_int_equal(array_push(&world->agenda.unsent, (struct span){ 0, INT64_MAX }), 0);
	for (int64_t i = 0; i < INTERVALS; i++) {
		agenda_release(&world->agenda, (struct span){ i * PER_INTERVAL, (i + 1) * PER_INTERVAL });
		work_until(world, (i + 1) * INTERVAL_NS);
	}
	return world;
}

static void end(struct world *world)
{
	agenda_done(&world->agenda);
	free(world);
}

static bool for_the_first_hour(int64_t point, int64_t now_ns)
{
	return now_ns < HOUR_NS;
}

static void test_an_hour_of_server_errors_loses_nothing(void **state)
{
	struct world *world = live(for_the_first_hour, MILLISECOND_NS);

	for (int point = 0; point < POINTS; point++)
		assert_int_equal(world->arrivals[point], 1);
	assert_in_range(world->requests - POINTS, 100, 500);
	end(world);
}

static bool on_two_services(int64_t point, int64_t now_ns)
{
	return point % PER_INTERVAL < 2;
}

static void test_requests_that_always_fail_are_given_up_and_the_others_arrive_once(void **state)
{
	struct world *world = live(on_two_services, MILLISECOND_NS);

	for (int point = 0; point < POINTS; point++) {
		assert_in_range(world->attempts[point], 1, 12);
		if (!on_two_services(point, 0) && point < POINTS - PER_INTERVAL)
			assert_int_equal(world->arrivals[point], 1);
	}
	assert_in_range(world->given_up, 2 * (INTERVALS - 12), 2 * INTERVALS);
	end(world);
}

static bool never(int64_t point, int64_t now_ns)
{
	return false;
}

static void test_a_collector_that_cannot_keep_up_leaves_a_short_position(void **state)
{
	struct world *world = live(never, SECOND_NS);

	assert_in_range(world->most_spans, 2, 66);
	work_until(world, DAY_NS);
	for (int point = 0; point < POINTS; point++)
		assert_int_equal(world->arrivals[point], 1);
	assert_int_equal(world->agenda.unsent.count, 1);
	end(world);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_an_hour_of_server_errors_loses_nothing),
		cmocka_unit_test(test_requests_that_always_fail_are_given_up_and_the_others_arrive_once),
		cmocka_unit_test(test_a_collector_that_cannot_keep_up_leaves_a_short_position),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
