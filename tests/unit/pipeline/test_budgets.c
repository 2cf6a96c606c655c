#include "unit.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/headroom.h"
#include "pipeline/budget/cgroup_limit.h"
#include "pipeline/budget/cpu_guard.h"
#include "pipeline/budget/memory_plan.h"
#include "pipeline/budget/pressure.h"

static const struct memory_host roomy = { NO_CGROUP_LIMIT, 64 * GIB, 2 };

static struct memory_plan plan_for(struct memory_wishes wishes, struct memory_host host)
{
	struct memory_plan plan;

	assert_int_equal(memory_plan_make(&wishes, &host, &plan, NULL), 0);
	return plan;
}

static void the_defaults_give_symbols_their_usual_share(void **state)
{
	struct memory_plan agent = plan_for((struct memory_wishes){ .continuous = true }, roomy);
	struct memory_plan record = plan_for((struct memory_wishes){ 0 }, roomy);
	struct memory_plan greedy = plan_for((struct memory_wishes){ 0, 2 * GIB, true }, roomy);

	assert_true(agent.limit_bytes == 256 * MIB && agent.symbol_bytes == 64 * MIB);
	assert_true(record.limit_bytes == 2 * GIB && record.symbol_bytes == GIB);
	assert_true(greedy.symbol_bytes == 2 * GIB && greedy.interval_bytes >= agent.interval_bytes / 10 * 9);
}

static void the_parts_never_exceed_the_limit(void **state)
{
	for (unsigned cpus = 1; cpus <= 1024; cpus *= 4) {
		struct memory_host host = { NO_CGROUP_LIMIT, 64 * GIB, cpus };

		for (uint64_t limit = memory_plan_least_bytes(&host); limit < 64 * GIB; limit += limit / 3) {
			struct memory_plan plan =
				plan_for((struct memory_wishes){ limit, 0, limit % 2 }, host);
			uint64_t heap_bytes = memory_plan_heap_bytes(&plan, plan.ring_bytes);

			assert_true(plan.ring_bytes + plan.symbol_bytes + heap_bytes < limit);
			assert_true(plan.symbol_bytes >= 8 * MIB && heap_bytes >= 16 * MIB);
		}
	}
}

static void a_cgroup_lowers_the_limit_or_is_too_small(void **state)
{
	struct memory_host host = { 128 * MIB, 64 * GIB, 2 };
	struct memory_plan plan = plan_for((struct memory_wishes){ GIB, 512 * MIB, true }, host);
	struct error err;

	assert_true(plan.is_from_cgroup && plan.limit_bytes == 112 * MIB && plan.symbol_bytes < 82 * MIB);
	assert_int_equal(plan_for((struct memory_wishes){ 0 }, host).limit_bytes, 64 * MIB);
	assert_int_equal(memory_plan_make(&(struct memory_wishes){ 64 * MIB, 60 * MIB }, &host, &plan, &err),
	                 -EINVAL);

	host.cgroup_bytes = 46 * MIB;
	assert_int_equal(memory_plan_make(&(struct memory_wishes){ 0 }, &host, &plan, &err), -ENOMEM);
	assert_non_null(strstr(err.message, "at least 47M"));
	host.cgroup_bytes = 47 * MIB;
	assert_int_equal(plan_for((struct memory_wishes){ 0 }, host).limit_bytes, 41 * MIB);
}

static void the_lowest_limit_above_our_cgroup_counts(void **state)
{
	static const char *const entries[][2] = {
		{ "a" },
		{ "a/b" },
		{ "memory" },
		{ "memory/c" },
		{ "memory.max", "9000\n" },
		{ "a/memory.high", "5000\n" },
		{ "a/b/memory.max", "max\n" },
		{ "memory/memory.limit_in_bytes", "9223372036854771712\n" },
		{ "memory/c/memory.limit_in_bytes", "7000\n" },
	};
	char top[] = "/tmp/everprof-cgroups-XXXXXX", path[128];

	assert_non_null(mkdtemp(top));
	for (size_t i = 0; i < COUNT_OF(entries); i++) {
		snprintf(path, sizeof(path), "%s/%s", top, entries[i][0]);
		scoped(fclose) FILE *file = entries[i][1] ? fopen(path, "we") : NULL;
		assert_true(file ? fputs(entries[i][1], file) >= 0 : mkdir(path, 0700) == 0);
	}
	assert_int_equal(cgroup_limit_find("0::/a/b\n", top), 5000);
	assert_int_equal(cgroup_limit_find("0::/\n", top), 9000);
	assert_int_equal(cgroup_limit_find("0::/not/mounted/here\n", top), 9000);
	assert_int_equal(cgroup_limit_find("4:memory:/c\n0::/a\n", top), 7000);
	assert_int_equal(cgroup_limit_find("0::/a\n4:memory:/\n", top), NO_CGROUP_LIMIT);
	assert_int_equal(cgroup_limit_find("", top), NO_CGROUP_LIMIT);
	for (size_t i = COUNT_OF(entries); i-- > 0;) {
		snprintf(path, sizeof(path), "%s/%s", top, entries[i][0]);
		assert_int_equal(remove(path), 0);
	}
	assert_int_equal(remove(top), 0);
}

static void pressure_rises_at_once_and_falls_after_a_calm(void **state)
{
	struct pressure_gauge gauge = { 0 };
	int64_t now_ns = SECOND_NS;

	pressure_gauge_read(&gauge, 86, now_ns);
	assert_int_equal(gauge.level, PRESSURE_STACKS);
	for (int i = 0; i < 10; i++)
		pressure_gauge_read(&gauge, i % 2 ? 84 : 20, now_ns += SECOND_NS);
	assert_int_equal(gauge.level, PRESSURE_STACKS);
	for (int i = 0; i < 3; i++)
		pressure_gauge_read(&gauge, 20, now_ns += SECOND_NS);
	assert_int_equal(gauge.level, PRESSURE_NONE);
}

static void containers_do_not_grow_past_the_ceiling(void **state)
{
	scoped(array) ARRAY(char) bytes = { 0 };

	headroom_set_ceiling(GIB);
	headroom_claim(HEADROOM_SPARE);
	assert_int_equal(array_reserve(&bytes, MIB), 0);
	assert_false(headroom_has_refused());
	assert_int_equal(array_reserve(&bytes, 700 * MIB), -ENOMEM);
	assert_true(headroom_has_refused());

	headroom_claim(HEADROOM_USUAL);
	assert_true(headroom_allows(700 * MIB) && !headroom_allows(GIB));
	headroom_set_ceiling(0);
	assert_true(headroom_allows(GIB));
}

/* Returns the rate after so many windows of 10 s, in which each hertz costs `cost` CPUs. */
static unsigned run_guard(struct cpu_guard *guard, int windows, double cost)
{
	for (int i = 0; i < windows; i++) {
		double spent_ns = cpu_guard_rate(97, guard->share) * cost * 10 * SECOND_NS;

		cpu_guard_read(guard, guard->read_ns + 10 * SECOND_NS, guard->cpu_ns + (int64_t)spent_ns, 97);
	}
	return cpu_guard_rate(97, guard->share);
}

static void the_guard_allows_a_burst_settles_and_recovers(void **state)
{
	struct cpu_guard guard;

	cpu_guard_init(&guard, 0, 0, 0);
	guard.limit = 0.05;
	assert_int_equal(run_guard(&guard, 1, 0.001), 97);
	assert_int_equal(run_guard(&guard, 10, 0.0001), 97);

	unsigned settled_hz = run_guard(&guard, 10, 0.002);
	uint64_t lowerings = guard.lowerings;
	assert_in_range(settled_hz, 15, 25);
	assert_int_equal(run_guard(&guard, 100, 0.002), settled_hz);
	assert_int_equal(guard.lowerings, lowerings);

	assert_int_equal(run_guard(&guard, 10, 1), 1);
	assert_int_equal(run_guard(&guard, 10, 0.0001), 97);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_defaults_give_symbols_their_usual_share),
		cmocka_unit_test(the_parts_never_exceed_the_limit),
		cmocka_unit_test(a_cgroup_lowers_the_limit_or_is_too_small),
		cmocka_unit_test(the_lowest_limit_above_our_cgroup_counts),
		cmocka_unit_test(pressure_rises_at_once_and_falls_after_a_calm),
		cmocka_unit_test(containers_do_not_grow_past_the_ceiling),
		cmocka_unit_test(the_guard_allows_a_burst_settles_and_recovers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
