#include "unit.h"

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"

static void malformed_characters_become_question_marks(void **state)
{
	static const char *const cases[][2] = {
		{ "gr\xc3\xbc\xc3\x9f \xf0\x9f\x94\xa5", "gr\xc3\xbc\xc3\x9f \xf0\x9f\x94\xa5" },
		{ "cut \xe2\x82", "cut ??" },
		{ "overlong \xc0\xaf", "overlong ??" },
		{ "surrogate \xed\xa0\x80", "surrogate ???" },
		{ "too high \xf4\x90\x80\x80", "too high ????" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		scoped(free) char *text = strdup(cases[i][0]);

		assert_int_equal(text_is_utf8(text), i == 0);
		text_make_utf8(text);
		assert_string_equal(text, cases[i][1]);
	}
}

static void a_terminal_gets_no_control_characters(void **state)
{
	char text[] = "a\x1b[2J\n\xc2\x9bz\xc2\xa9";

	text_make_printable(text);
	assert_string_equal(text, "a?[2J???z\xc2\xa9");
}

static void durations(void **state)
{
	static const struct {
		const char *text;
		int64_t ns;
	} good[] = {
		{ "500ms", 500 * MILLISECOND_NS }, { "10", 10 * SECOND_NS },
		{ "0.1", 100 * MILLISECOND_NS },   { "1h30m", 90 * MINUTE_NS },
		{ "1.5m", 90 * SECOND_NS },        { "7d", 7 * DAY_NS },
	};
	static const char *const bad[] = { "",       "s",   "-1s", "1h30",
		                           "1 s",    "1.s", "5x",  "99999999999999999999",
		                           "999999d" };
	int64_t ns = 0;

	for (size_t i = 0; i < COUNT_OF(good); i++) {
		assert_int_equal(parse_duration(good[i].text, &ns, NULL), 0);
		assert_int_equal(ns, good[i].ns);
	}
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_int_equal(parse_duration(bad[i], &ns, NULL), -EINVAL);
}

static void sizes_and_numbers(void **state)
{
	uint64_t value = 0;

	assert_int_equal(parse_size("1.5GiB", &value, NULL), 0);
	assert_int_equal(value, 1536 * MIB);
	assert_int_equal(parse_size("100mb", &value, NULL), 0);
	assert_int_equal(value, 100000000);
	assert_int_equal(parse_size("99999999T", &value, NULL), -EINVAL);
	assert_int_equal(parse_number("+1", 0, 9, &value, NULL), -EINVAL);
	assert_int_equal(parse_number("10", 0, 9, &value, NULL), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(malformed_characters_become_question_marks),
		cmocka_unit_test(a_terminal_gets_no_control_characters),
		cmocka_unit_test(durations),
		cmocka_unit_test(sizes_and_numbers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
