#include "unit.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "base/map.h"

static bool is_odd(void *value, void *context)
{
	return *(int *)value % 2;
}

static void map_agrees_with_an_array(void **state)
{
	scoped_value(map_done) struct map map = { 0 };
	static int numbers[500];
	bool present[COUNT_OF(numbers)] = { 0 };
	unsigned seed = 1;

	for (int step = 1; step <= 50000; step++) {
		int key = rand_r(&seed) % (int)COUNT_OF(numbers);

		numbers[key] = key;
		assert_ptr_equal(map_get(&map, key), present[key] ? &numbers[key] : NULL);
		present[key] = rand_r(&seed) % 2;
		if (present[key])
			assert_int_equal(map_put(&map, key, &numbers[key]), 0);
		else
			map_remove(&map, key);
		if (step % 1000 == 0) {
			map_remove_if(&map, is_odd, NULL);
			for (size_t odd = 1; odd < COUNT_OF(numbers); odd += 2)
				present[odd] = false;
		}
	}
}

static void intern_numbers_in_order_and_keeps_bytes_in_place(void **state)
{
	scoped_value(intern_done) struct intern table = { 0 };

	assert_int_equal(intern_find(&table, "a", 1), 0);
	assert_int_equal(intern_add(&table, NULL, 0), 1);
	assert_int_equal(intern_add(&table, "first", 6), 2);
	const char *first = intern_bytes(&table, 2);

	for (int round = 0; round < 2; round++)
		for (uint64_t i = 0; i < 20000; i++)
			assert_int_equal(intern_add(&table, &i, sizeof(i)), i + 3);
	assert_string_equal(first, "first");
	assert_int_equal(intern_find(&table, "first", 6), 2);
}

static void cursor_reads_what_buffer_wrote(void **state)
{
	scoped_value(buffer_done) struct buffer buffer = { 0 };

	buffer_append_uleb128(&buffer, UINT64_MAX);
	buffer_append(&buffer, "\x7e\x34\x12hi", 6);
	struct cursor cursor = cursor_over(buffer.bytes, buffer.size);
	assert_int_equal(cursor_uleb128(&cursor), UINT64_MAX);
	assert_int_equal(cursor_sleb128(&cursor), -2);
	assert_int_equal(cursor_u16(&cursor), 0x1234);
	assert_string_equal(cursor_text(&cursor), "hi");
	assert_false(cursor.overrun);
}

static void cursor_failure_is_sticky(void **state)
{
	struct cursor cursor = cursor_over("abc", 3);

	assert_int_equal(cursor_u32(&cursor), 0);
	assert_int_equal(cursor_u8(&cursor), 0);
	assert_true(cursor_split(&cursor, 0).overrun);

	cursor = cursor_over("abc", 3);
	assert_string_equal(cursor_text(&cursor), "");
	assert_true(cursor.overrun);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(intern_numbers_in_order_and_keeps_bytes_in_place),
		cmocka_unit_test(cursor_reads_what_buffer_wrote),
		cmocka_unit_test(cursor_failure_is_sticky),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
