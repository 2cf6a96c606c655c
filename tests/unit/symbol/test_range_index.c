#include "unit.h"

#include "symbol/child/range_index.h"

/* Two ranges at each of `count` starts, added in no order. */
static void check_sorting(uint32_t count, uint64_t base, uint64_t stride)
{
	struct range_index index = { 0 };

	for (uint32_t copy = 0; copy < 2; copy++) {
		for (uint64_t i = 0; i < count; i++) {
			uint64_t place = i * 7919 % count;

			range_index_add(&index, base + place * stride, base + place * stride + 8,
			                2 * place + (copy ^ place % 2));
		}
	}
	range_index_seal(&index);
	for (uint64_t place = 0; place < count; place++) {
		const struct range *found = range_index_find(&index, base + place * stride + 7);

		assert_non_null(found);
		assert_int_equal(found->value, 2 * place);
		assert_null(range_index_find(&index, base + place * stride + 8));
	}
	range_index_done(&index);
}

static void test_finds_the_lowest_value_at_any_size_and_address(void **state)
{
	check_sorting(10, 0x1000, 16);
	check_sorting(5000, 0x401000, 48);
	check_sorting(5000, 0, UINT64_MAX / 5000);
	check_sorting(300, UINT64_C(0xffffffff81000000), 1 << 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		test_finds_the_lowest_value_at_any_size_and_address) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
