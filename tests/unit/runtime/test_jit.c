#include "unit.h"

#include "profile/julia_name.h"
#include "runtime/jit/formats.h"
#include "runtime/jit/step.h"

static void symbols_are_tidied(void **state)
{
	static const struct {
		const char *symbol;
		struct jit_name name;
	} cases[] = {
		{ "py::A.f:/a b/c:d.py", { "A.f", "/a b/c:d.py", 0, LANGUAGE_PYTHON } },
		{ "JS:*get size /my app/m.js:12:7", { "get size", "/my app/m.js", 12, LANGUAGE_JAVASCRIPT } },
		{ "JS:~ file:///m.mjs:1:1", { "", "/m.mjs", 1, LANGUAGE_JAVASCRIPT } },
		{ "LazyCompile:^f node:fs:3", { "f", "node:fs", 3, LANGUAGE_JAVASCRIPT } },
		{ "Builtin:CEntry", { "Builtin:CEntry", "", 0, LANGUAGE_JAVASCRIPT } },
		{ "julia_sort_by!_123", { "sort_by!", "", 0, LANGUAGE_JULIA } },
		{ "jfptr_f_7", { "jfptr_f", "", 0, LANGUAGE_JULIA } },
		{ "julia_init", { "julia_init", "" } },
		{ "instance class L`1<int32[]> [App] Shop.Cart`1[System.__Canon]::Add(!0)[QuickJitted]",
		  { "Shop.Cart`1[System.__Canon].Add", "", 0, LANGUAGE_DOTNET } },
		{ "stub CreateHelper<DynamicHelper>",
		  { "stub CreateHelper<DynamicHelper>", "", 0, LANGUAGE_DOTNET } },
		{ "$lists:map/2-CodeInfoPrologue", { "lists:map/2", "", 0, LANGUAGE_ERLANG } },
		{ "init:'-boot/4-fun-0-'/1", { "init:'-boot/4-fun-0-'/1", "", 0, LANGUAGE_ERLANG } },
		{ "[JIT] block in -@@/a@b/m.rb:12", { "block in -@", "/a@b/m.rb", 12, LANGUAGE_RUBY } },
		{ "int com.example.Main.work(int, long)", { "com.example.Main.work", "", 0, LANGUAGE_JAVA } },
		{ "TRACE_7::m.lua:12", { "TRACE_7", "m.lua", 12, LANGUAGE_LUA } },
		{ "TRACE-7$Cart::add$12", { "Cart::add", "", 0, LANGUAGE_PHP } },
		{ "wasm[0]::function[3]::work", { "work", "", 0, LANGUAGE_WASM } },
		{ "void ns::f(int)", { "void ns::f(int)", "" } },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		scoped(free) char *symbol = strdup(cases[i].symbol);
		struct jit_name name = jit_name_parse(symbol);

		assert_string_equal(name.function, cases[i].name.function);
		assert_string_equal(name.file, cases[i].name.file);
		assert_int_equal(name.start_line, cases[i].name.start_line);
		assert_int_equal(name.language, cases[i].name.language);

		/* For the sanitizers. */
		for (size_t length = 1; length < strlen(cases[i].symbol); length++) {
			scoped(free) char *start = strndup(cases[i].symbol, length);

			name = jit_name_parse(start);
			assert_in_range(strlen(name.function) + strlen(name.file), 0, length);
		}
	}

	char escaped[] = "YY.fNOT.EQ.EQ.NOTE.";
	julia_unescape(escaped);
	assert_string_equal(escaped, "#f!==NOTE.");
}

static size_t bytes_of_all;

static void apply_lines(struct jit_table *table, const char *text, int64_t earliest_ns, int64_t latest_ns)
{
	scoped_value(jit_changes_done) struct jit_changes changes = { 0 };

	assert_int_equal(
		perf_map_parse(&(struct perf_map_parser){ 0 }, cursor_over(text, strlen(text)), &changes),
		strrchr(text, '\n') + 1 - text);
	array_each(change, &changes)
		jit_table_apply(table, change, (struct jit_moment){ earliest_ns, latest_ns });
}

static const char *name_at(const struct jit_table *table, uint64_t address, int64_t time_ns)
{
	const struct jit_placement *placement = jit_table_find(table, address, time_ns);

	return placement ? placement->code->name.function : "-";
}

static void code_that_was_replaced_between_two_readings_has_no_name_between_them(void **state)
{
	scoped_value(jit_table_done) struct jit_table table = { .bytes_of_all = &bytes_of_all };

	apply_lines(&table, "0x100 0x20 old\r\n200 10 same\n1 ffffffffffff all\nzz\n300 10 half", 0, 10);
	apply_lines(&table, "110 20 brief\n110 20 new one\n200 10 same\n", 20, 30);
	assert_string_equal(name_at(&table, 0x118, 15), "old");
	assert_string_equal(name_at(&table, 0x118, 25), "-");
	assert_string_equal(name_at(&table, 0x118, 35), "new one");
	assert_string_equal(name_at(&table, 0x100, 35), "-");
	assert_string_equal(name_at(&table, 0x20f, 25), "same");
	assert_string_equal(name_at(&table, 0x210, 25), "-");
	assert_string_equal(name_at(&table, 0x300, 35), "-");

	jit_table_forget_retired(&table, 40);
	assert_string_equal(name_at(&table, 0x118, 15), "-");
}

static void a_table_has_a_ceiling(void **state)
{
	scoped_value(jit_table_done) struct jit_table table = { .bytes_of_all = &bytes_of_all };
	char line[JIT_MAX_NAME_BYTES];

	for (unsigned i = 1; !table.is_full; i++) {
		snprintf(line, sizeof(line), "%x0 10 %02000u\n", i, i);
		apply_lines(&table, line, 0, 10);
	}
	assert_int_equal(bytes_of_all, table.memory_bytes);
	assert_in_range(table.memory_bytes, JIT_MAX_TABLE_BYTES / 2, JIT_MAX_TABLE_BYTES);
	memset(line, '0', 5);
	line[3] = '1';
	apply_lines(&table, line, 20, 30);
	assert_string_equal(name_at(&table, 0x10, 35), "-");
}

static void append_record(struct buffer *dump, uint32_t kind, const uint64_t *words, size_t size)
{
	buffer_append(dump, (uint32_t[]){ kind, 16 + size, 5, 0 }, 16);
	buffer_append(dump, words, size);
}

#define RECORD(dump, kind, ...)                                                                              \
	append_record(dump, kind, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))

/* A function "f" at 0x1000 with lines 7 and 8 of "a.julia", and unwind data that says nothing. */
static void make_dump(struct buffer *dump, uint64_t lines_start)
{
	const uint64_t file = 0x61696c756a2e61;

	RECORD(dump, 2, 0x1000, 2, lines_start, 7, file, lines_start + 4, 8, file);
	RECORD(dump, 4, 40, 0, 40, 0x14, 0x1107801, 0, 0x1c0000000c, 0);
	RECORD(dump, 0, 0, 0x1000, 0x1000, 8, 0, 0xc35d90e589480066, 0);
	RECORD(dump, 1, 0, 0x2000, 0x1000, 0x2000, 8, 0);
}

static int64_t parse_dump(struct cursor bytes, struct jit_changes *changes)
{
	scoped_value(jitdump_parser_done) struct jitdump_parser parser = { .has_header = true };

	return jitdump_parse(&parser, bytes, changes);
}

static void lines_count_from_the_code_with_or_without_the_offset_for_perf(void **state)
{
	for (uint64_t start = 0x1000; start <= 0x1040; start += 0x40) {
		scoped_value(jit_changes_done) struct jit_changes changes = { 0 };
		scoped_value(buffer_done) struct buffer dump = { 0 };

		make_dump(&dump, start);
		assert_int_equal(parse_dump(cursor_over(dump.bytes, dump.size - 1), &changes),
		                 dump.size - 64);
		assert_int_equal(changes.count, 1);
		assert_string_equal(changes.items[0].code->name.file, "a.julia");
		assert_int_equal(jit_code_line(changes.items[0].code, 3)->line, 7);
		assert_int_equal(jit_code_line(changes.items[0].code, 4)->line, 8);
	}
}

static void use_code(const struct jit_placement *placement)
{
	struct frame_state state = { .is_interrupted = true }, caller;
	const struct jit_line *line = jit_code_line(placement->code, 4);

	assert_in_range(line ? strlen(placement->code->files + line->file) : 0, 0,
	                placement->code->memory_bytes);
	assert_int_not_equal(
		jit_step(placement, &(struct managed_step){ NULL, &(struct stack_copy){ 0 }, &state, &caller,
	                                                    &(struct unwind_frame){ placement->start + 4 } }),
		UNWIND_PENDING);
}

static void damaged_dumps_do_no_harm(void **state)
{
	scoped_value(buffer_done) struct buffer dump = { 0 };
	unsigned seed = 1;

	for (int round = 0; round < 20000; round++) {
		scoped_value(jit_changes_done) struct jit_changes changes = { 0 };
		scoped_value(jit_table_done) struct jit_table table = { .bytes_of_all = &bytes_of_all };

		buffer_truncate(&dump, 0);
		make_dump(&dump, 0x1000);
		for (int i = 0; i <= round % 4; i++)
			dump.bytes[rand_r(&seed) % dump.size] = rand_r(&seed) % 3 ? rand_r(&seed) : 0xff;
		assert_true(parse_dump(cursor_over(dump.bytes, dump.size), &changes) <= (int64_t)dump.size);
		array_each(change, &changes) {
			jit_table_apply(&table, change, (struct jit_moment){ 1, 2 });
			if (change->code)
				use_code(&(struct jit_placement){ change->start, change->start + change->size,
				                                  change->code });
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_are_tidied),
		cmocka_unit_test(code_that_was_replaced_between_two_readings_has_no_name_between_them),
		cmocka_unit_test(a_table_has_a_ceiling),
		cmocka_unit_test(lines_count_from_the_code_with_or_without_the_offset_for_perf),
		cmocka_unit_test(damaged_dumps_do_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
