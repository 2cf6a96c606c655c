#include <math.h>

#include "unit.h"
#include "view/class_name.h"
#include "view/full_screen.h"
#include "view/measure.h"
#include "view/statistics.h"

static void class_names(void **state)
{
	static const char *const cases[][2] = {
		{ "std::vector<a::b, c<d::e> >::push_back(a::b const&)", "std::vector<a::b, c<d::e> >" },
		{ "a::B::operator<(a::B const&) const", "a::B" },
		{ "(anonymous namespace)::Parser::next", "(anonymous namespace)::Parser" },
		{ "a::B::run()::{lambda()#1}::operator()", "a::B" },
		{ "<a::B<fn() -> c::D> as core::Drop>::drop", "<a::B<fn() -> c::D> as core::Drop>" },
		{ "example.com/x/y.(*T[go.shape.int]).Get", "example.com/x/y.(*T[go.shape.int])" },
		{ "net/http.(*conn).serve.func1.2", "net/http.(*conn)" },
		{ "runtime.mallocgc", "runtime" },
		{ "com.example.Shop.buy", "com.example.Shop" },
		{ "copy.constprop.0.isra.0", "" },
		{ "libfoo.so.1+0x1a2b0", "" },
		{ "main", "" },
		{ ")>::", ")>" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		char name[128];

		snprintf(name, sizeof(name), "%.*s", (int)class_name_length(cases[i][0], ""), cases[i][0]);
		assert_string_equal(name, cases[i][1]);
	}
}

static void quantities(void **state)
{
	assert_string_equal(quantity_text(1234567890, "nanoseconds").text, "1.23s");
	assert_string_equal(quantity_text(999.7, "milliseconds").text, "1.00s");
	assert_string_equal(quantity_text(-15360, "bytes").text, "-15.0KiB");
	assert_string_equal(quantity_text(-1000, "count").text, "-1,000");
	assert_string_equal(quantity_text((double)INT64_MAX, "count").text, "9,223,372,036,854,775,808");
}

/* The figures are those of any table of Student's distribution. */
static void student_distribution(void **state)
{
	static const double cases[][2] = {
		{ 1, 12.706 }, { 2, 4.303 }, { 4, 2.776 }, { 8, 2.306 }, { 1000, 1.962 }
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct estimate estimate = { -2 * cases[i][1], 4, cases[i][0] };

		assert_float_equal(estimate_p_value(estimate), 0.05, 0.0002);
		assert_float_equal(estimate_margin(estimate), 2 * cases[i][1], 0.005);
	}
	assert_float_equal(estimate_p_value((struct estimate){ 5.041, 1, 8 }), 0.001, 0.00001);
}

static void spread_is_never_below_sampling_error(void **state)
{
	struct observation spread[] = { { 8, 1, 1 }, { 10, 1, 1 }, { 12, 1, 1 } };
	struct observation alike[] = { { 10, 9, 1 }, { 20, 9, 2 } };

	assert_float_equal(estimate_ratio(spread, 3).value, 10, 1e-6);
	assert_float_equal(estimate_ratio(spread, 3).variance, 4.0 / 3, 1e-6);
	assert_float_equal(estimate_ratio(alike, 2).variance, 2, 1e-6);
}

static void many_tests_need_stronger_evidence(void **state)
{
	double one_fluke[] = { 0.9, 0.03, 0.5, 0.7 }, several[] = { 0.9, 0.03, 0.001, 0.002 };

	assert_true(discovery_threshold(one_fluke, 4, 0.05) < 0.03);
	assert_true(discovery_threshold(several, 4, 0.05) >= 0.03);
}

/* A scaled heap profile says 8,192 objects where about 16 were seen. */
static void allocations_count_as_often_as_they_were_seen(void **state)
{
	scoped(profile_free) struct profile *profile = profile_new();

	profile_add_type(profile, "alloc_objects", "count");
	profile_add_type(profile, "alloc_space", "bytes");
	profile->period = 512 * KIB;
	profile->period_type = profile->types[1];
	profile_add_sample(profile, (struct profile_sample){ 0 }, (int64_t[]){ 8192, 8192 * KIB });

	struct measure measure = measure_of(profile, 1);
	assert_float_equal(measure_total(&measure, profile).observations, 16, 0.1);
}

static void keys(void **state)
{
	const char *input = "j\033[A\033OD\033[6~\033[1;5R\033q\033[";
	const int expected[] = {
		'j', KEY_UP, KEY_LEFT, KEY_PAGE_DOWN, KEY_UNKNOWN, '\033', 'q', KEY_UNKNOWN
	};

	for (size_t i = 0; i < COUNT_OF(expected); i++)
		assert_int_equal(key_next(&input), expected[i]);
	assert_string_equal(input, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(class_names),
		cmocka_unit_test(quantities),
		cmocka_unit_test(student_distribution),
		cmocka_unit_test(spread_is_never_below_sampling_error),
		cmocka_unit_test(many_tests_need_stronger_evidence),
		cmocka_unit_test(allocations_count_as_often_as_they_were_seen),
		cmocka_unit_test(keys),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
