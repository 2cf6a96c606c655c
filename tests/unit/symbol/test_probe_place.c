#include "symbol/child/name_patterns.h"
#include "symbol/child/probe_place.h"
#include "unit.h"

#define CODE(bytes) cursor_over(bytes, sizeof(bytes) - 1)

static void expect_place(struct cursor code, bool is_go, size_t wanted)
{
	size_t place = SIZE_MAX;

	assert_int_equal(probe_place_find(code, is_go, &place), FUNCTION_FIT);
	assert_int_equal(place, wanted);
}

static void test_go_is_probed_after_its_stack_check(void **state)
{
	/* cmp 0x10(%r14),%rsp; jbe; push %rbp; ret; jmp to the start */
	expect_place(CODE("\x49\x3b\x66\x10\x76\x02\x55\xc3\xeb\xf6"), true, 6);
	/* lea -0x48(%rsp),%r12; cmp 0x10(%r14),%r12; jbe; push %rbp */
	expect_place(CODE("\x4c\x8d\x64\x24\xb8\x4d\x3b\x66\x10\x0f\x86\x00\x01\x00\x00\x55"), true, 15);
	/* mov %rsp,%r12; sub $0x1318,%r12; jb; cmp 0x10(%r14),%r12; jbe; push %rbp */
	expect_place(CODE("\x49\x89\xe4\x49\x81\xec\x18\x13\x00\x00\x72\x40\x4d\x3b\x66\x10\x76\x40\x55"),
	             true, 18);
}

static void test_a_go_leaf_that_compares_a_field_has_no_stack_check(void **state)
{
	/* cmp 0x10(%rax),%rbx; jbe; ret; ret */
	expect_place(CODE("\x48\x3b\x58\x10\x76\x01\xc3\xc3"), true, 0);
}

static void test_a_landing_pad_is_skipped_only_for_a_push(void **state)
{
	expect_place(CODE("\xf3\x0f\x1e\xfa\x55\xc3"), false, 4);
	/* The loop begins after it: dec %edi; jg */
	expect_place(CODE("\xf3\x0f\x1e\xfa\xff\xcf\x7f\xfc\xc3"), false, 0);
}

static void test_unfit_code(void **state)
{
	size_t place;

	assert_int_equal(probe_place_find(CODE("\xff\xcf\x7f\xfc\xc3"), false, &place), FUNCTION_LOOPS);
	assert_int_equal(probe_place_find(CODE("\x62\xe2\x7d\x28\x7a\xc6\xc3"), false, &place),
	                 FUNCTION_UNSAFE);
	assert_int_equal(probe_place_find(CODE("\x48"), false, &place), FUNCTION_UNSAFE);
	assert_int_equal(probe_place_find(CODE(""), true, &place), FUNCTION_UNSAFE);
}

static void test_patterns(void **state)
{
	scoped_value(name_patterns_done) struct name_patterns patterns = { 0 };

	assert_int_equal(name_patterns_add(&patterns, "*Token*", false), 0);
	assert_int_equal(name_patterns_add(&patterns, "main.Map[...]", false), 0);
	assert_int_equal(name_patterns_add(&patterns, "_ZN3lex*", false), 0);
	assert_int_equal(name_patterns_match(&patterns, "lex::nextToken", "_ZN3lex9nextTokenEv"), 5);
	assert_int_equal(name_patterns_match(&patterns, "eat", "_Z3eat5Token"), 0);
	assert_int_equal(name_patterns_match(&patterns, "main.Map[...]", "main.Map[...]"), 2);
}

static void test_the_nearest_names_come_first(void **state)
{
	static const char *const names[] = { "main", "parse_heater", "main.parse_header_line", "parse_header",
		                             "parse_header" };
	scoped_value(name_patterns_done) struct name_patterns patterns = { 0 };

	assert_int_equal(name_patterns_add(&patterns, "Parse_Header*", true), 0);
	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		assert_int_equal(name_patterns_match(&patterns, names[i], names[i]), 0);
	assert_int_equal(patterns.items->near_count, 3);
	assert_string_equal(patterns.items->near[0].name, "parse_header");
	assert_string_equal(patterns.items->near[1].name, "main.parse_header_line");
	assert_string_equal(patterns.items->near[2].name, "parse_heater");
}

static void test_a_programs_own_functions(void **state)
{
	assert_true(native_name_is_own("shop::Cart::add"));
	assert_true(native_name_is_own("<shop::Cart as core::fmt::Display>::fmt"));
	assert_false(native_name_is_own("<&mut (std::ffi::OsString, u8)>::add"));
	assert_false(native_name_is_own("<u8 as core::fmt::Display>::fmt"));
	assert_false(native_name_is_own("_start"));
	assert_false(native_name_is_own("std::vector<int>::push_back"));

	assert_true(go_name_is_own("main.(*server).run", ""));
	assert_true(go_name_is_own("gopkg.in/yaml%2ev3.Marshal", "gopkg.in/yaml.v3"));
	assert_true(go_name_is_own("example.com/shop/cart.Add", "example.com/shop"));
	assert_false(go_name_is_own("example.com/shopping.Add", "example.com/shop"));
	assert_false(go_name_is_own("runtime.main", ""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_go_is_probed_after_its_stack_check),
		cmocka_unit_test(test_a_go_leaf_that_compares_a_field_has_no_stack_check),
		cmocka_unit_test(test_a_landing_pad_is_skipped_only_for_a_push),
		cmocka_unit_test(test_unfit_code),
		cmocka_unit_test(test_patterns),
		cmocka_unit_test(test_the_nearest_names_come_first),
		cmocka_unit_test(test_a_programs_own_functions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
