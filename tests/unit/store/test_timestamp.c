#include "store/checks.h"
#include "store/listing.h"
#include "store/timestamp.h"

static void test_times_as_people_type_them(void **state)
{
	/* It is 22:00 in a zone that is two hours ahead in summer, and one in winter. */
	static const char *const cases[][2] = {
		{ "now", "2026-04-22T20:00:00Z" },
		{ "-1h30m", "2026-04-22T18:30:00Z" },
		{ "14:05", "2026-04-22T12:05:00Z" },
		{ "9:05:30", "2026-04-22T07:05:30Z" },
		{ "22:01", "2026-04-21T20:01:00Z" },
		{ "2026-01-10", "2026-01-09T23:00:00Z" },
		{ "2026-07-10 08:00", "2026-07-10T06:00:00Z" },
		{ "2024-02-29T01:02:03.25Z", "2024-02-29T01:02:03.250Z" },
		{ "2026-04-22t01:02:03.1234567891-05:30", "2026-04-22T06:32:03.123456789Z" },
	};
	static const char *const wrong[] = {
		"",           "15m",        "-",          "24:00",       "14:5",
		"14:05x",     "2026-02-30", "2026-00-01", "2026-04-22T", "2026-04-22T10:00:00+2",
		"9999-01-01", "1000-01-01"
	};
	int64_t time_ns = 0;

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		must(timestamp_parse(cases[i][0], HISTORY_START_NS, &time_ns, &err));

		struct timestamp_text utc = timestamp_utc(time_ns);
		assert_string_equal(utc.text, cases[i][1]);
	}
	for (size_t i = 0; i < COUNT_OF(wrong); i++)
		must_fail(timestamp_parse(wrong[i], HISTORY_START_NS, &time_ns, &err), -EINVAL,
		          "is not a time");

	struct timestamp_text local = timestamp_local(HISTORY_START_NS);
	assert_string_equal(local.text, "2026-04-22T22:00:00+02:00");
}

static void test_download_names(void **state)
{
	scoped_value(buffer_done) struct buffer full = { 0 }, hostile = { 0 };

	listing_append_download_name(&(struct download){ "shop", "cpu", "eu-1", "1.2", HISTORY_START_NS + 1,
	                                                 HISTORY_START_NS + HOUR_NS },
	                             &full);
	listing_append_download_name(&(struct download){ .service = "../\"\r\n\xff", .type = "wall" },
	                             &hostile);
	assert_string_equal(buffer_text(&full),
	                    "profiler_shop_CPU_2026-04-22T20_00_00Z_2026-04-22T21_00_00Z_eu-1_1.2.pb.gz");
	assert_string_equal(buffer_text(&hostile), "profiler_..______WALL.pb.gz");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_times_as_people_type_them),
		cmocka_unit_test(test_download_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
