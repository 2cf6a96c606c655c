#include "base/clock.h"
#include "ship/retry.h"
#include "unit.h"

static unsigned attempts_until_refused(long status)
{
	struct retry retry = { 0 };

	while (retry_judge(&retry, &(struct http_answer){ .status = status }) == VERDICT_RETRY &&
	       retry.failures < 100)
		continue;
	return retry.failures;
}

static void test_only_the_profiles_own_faults_end_the_attempts(void **state)
{
	static const long outages[] = { 0, 301, 401, 403, 404, 408, 429, 502, 503, 504 };

	assert_int_equal(attempts_until_refused(204), 0);
	assert_int_equal(attempts_until_refused(400), 1);
	assert_int_equal(attempts_until_refused(413), 1);
	assert_int_equal(attempts_until_refused(500), 10);
	for (size_t i = 0; i < COUNT_OF(outages); i++)
		assert_int_equal(attempts_until_refused(outages[i]), 100);
}

static void test_delays_grow_spread_and_obey_the_collector(void **state)
{
	struct http_answer none = { 0 }, told = { .retry_after_ns = 5 * SECOND_NS };

	assert_int_equal(retry_delay_ns(&(struct retry){ 1 }, &none, 0), 250 * MILLISECOND_NS);
	assert_int_equal(retry_delay_ns(&(struct retry){ 3 }, &none, 7), SECOND_NS + 7);
	assert_in_range(retry_delay_ns(&(struct retry){ 1000 }, &none, UINT64_MAX), 15 * SECOND_NS,
	                30 * SECOND_NS);
	assert_int_equal(retry_delay_ns(&(struct retry){ 1 }, &told, 7), 5 * SECOND_NS + 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_the_profiles_own_faults_end_the_attempts),
		cmocka_unit_test(test_delays_grow_spread_and_obey_the_collector),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
