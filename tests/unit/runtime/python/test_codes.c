/* The cache of code objects: its ceiling, what it tells the sampler, and garbage. */
#include "base/arith.h"
#include "base/clock.h"
#include "runtime/python/codes.h"
#include "unit.h"

struct described {
	struct python_description head;
	uint8_t name[8], file[8], table[4096];
};

static const struct described plain = {
	{ .name = { 3, 1 }, .file = { 4, 1 }, .first_line = 7, .table_bytes = sizeof(plain.table) },
	"run",
	"a.py"
};

static struct python_code *add(struct python_codes *codes, uint64_t key, const struct described *described)
{
	return python_codes_add(codes, key, cursor_over(described, sizeof(*described)));
}

static void wide_and_cut_texts_become_printable_utf8(void **state)
{
	struct seen_set known = { 0 };
	scoped_value(python_codes_done) struct python_codes codes = { &known };
	struct described wide = { { .name = { 8, 4 }, .file = { 3, 1, .is_cut = true } },
		                  { 0x16, 0x4e, 0, 0, 0x0d, 0xf4, 1, 0 },
		                  "\xe9\n." };
	const struct python_code *code = add(&codes, 1, &wide);

	assert_string_equal(code->name, "\xe4\xb8\x96\xf0\x9f\x90\x8d");
	assert_string_equal(code->file, "\xc3\xa9?....");
}

static void garbage_is_refused(void **state)
{
	struct seen_set known = { 0 };
	scoped_value(python_codes_done) struct python_codes codes = { &known };
	struct described damaged[] = { plain, plain, plain, plain, plain, plain };

	damaged[0].head.name.character_bytes = 3;
	damaged[1].head.name.character_bytes = 2; /* of three bytes */
	damaged[2].head.file.bytes = UINT16_MAX;
	damaged[3].head.table_bytes = UINT16_MAX;
	damaged[4].name[1] = 0;
	damaged[5].head.file.character_bytes = 4; /* far beyond Unicode */
	for (size_t i = 0; i < COUNT_OF(damaged); i++)
		assert_null(add(&codes, 1, &damaged[i]));
	assert_null(python_codes_add(&codes, 1, cursor_over(&plain, 5)));
	assert_false(seen_contains(&known, 1));
}

static void any_table_gives_a_line_or_none(void **state)
{
	struct seen_set known = { 0 };
	scoped_value(python_codes_done) struct python_codes codes = { &known };
	struct described noise = plain;

	noise.head.has_whole_table = true;
	for (uint64_t key = 1; key < 100; key++) {
		for (size_t i = 0; i < sizeof(noise.table); i++)
			noise.table[i] = seen_mix(seen_mix(0, key), i);

		struct python_code *code = add(&codes, key, &noise);
		for (unsigned minor = 9; minor <= 11; minor++)
			assert_true(python_code_line(code, minor, key * key * minor) <= INT32_MAX);
	}
}

static void what_is_in_use_outlasts_the_ceiling(void **state)
{
	struct seen_set known = { 0 };
	scoped_value(python_codes_done) struct python_codes codes = { &known };
	uint64_t count = 0;

	while (add(&codes, count + 1, &plain))
		count++;
	assert_in_range(count * sizeof(plain), 4 * MIB, 6 * MIB);
	assert_true(seen_contains(&known, 1));
	assert_false(seen_contains(&known, count));

	/* Samples that are on their way may still rely on what the sampler has just been told to forget. */
	python_codes_sweep(&codes, 0);
	assert_false(seen_contains(&known, 1) || seen_contains(&known, 2));
	python_codes_sweep(&codes, 5 * SECOND_NS);
	assert_non_null(python_codes_get(&codes, 1));

	python_codes_sweep(&codes, MINUTE_NS);
	assert_true(seen_contains(&known, 1));
	assert_non_null(python_codes_get(&codes, 1));
	assert_null(python_codes_get(&codes, 2));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(wide_and_cut_texts_become_printable_utf8),
		cmocka_unit_test(garbage_is_refused),
		cmocka_unit_test(any_table_gives_a_line_or_none),
		cmocka_unit_test(what_is_in_use_outlasts_the_ceiling),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
