/* The readers of V8's heap, on heaps that no real process would have. */
#include "unit.h"

#include "runtime/v8/code.h"
#include "runtime/v8/frameless.h"
#include "runtime/v8/text.h"

enum {
	BASE = 0x10000000,
	HEAP_WORDS = 4096,
	CONS_TYPE = 41,
	ONE_BYTE_TYPE = 40,
	TWO_BYTE_TYPE = 32,
	SLICED_TYPE = 43,
	SHARED_TYPE = 200,
	SCOPE_TYPE,
	SCRIPT_TYPE,
	BYTECODE_TYPE,
	CODE_TYPE,
	STREAM_TYPE,
	BYTE_ARRAY_TYPE,
	FIXED_ARRAY_TYPE,
	OPTIMIZED_KIND = 12,
};

static const struct v8_layout layout = {
	.map_type_at = 12,
	.array_length_at = 8,
	.array_data_at = 16,
	.string_length_at = 12,
	.string_chars_at = 16,
	.cons_first_at = 16,
	.cons_second_at = 24,
	.sliced_parent_at = 16,
	.sliced_offset_at = 24,
	.first_nonstring_type = 128,
	.shared_name_at = 16,
	.shared_script_at = 24,
	.shared_flags_at = 32,
	.scope_locals_index = 2,
	.scope_variables_index = 3,
	.script_source_at = 8,
	.script_name_at = 16,
	.script_line_ends_at = 24,
	.code_data_at = 8,
	.code_positions_at = 16,
	.code_stream_at = 24,
	.code_start_at = 32,
	.code_flags_at = 40,
	.code_size_at = 44,
	.code_kind_mask = 15,
	.baseline_kind = 11,
	.regexp_kind = 3,
	.deopt_literals_index = 0,
	.deopt_shared_index = 1,
	.deopt_inlinings_index = 2,
	.shared_type = SHARED_TYPE,
	.scope_type = SCOPE_TYPE,
	.script_type = SCRIPT_TYPE,
	.bytecode_type = BYTECODE_TYPE,
	.code_type = CODE_TYPE,
	.stream_type = STREAM_TYPE,
	.byte_array_type = BYTE_ARRAY_TYPE,
};

struct fake {
	uint64_t words[HEAP_WORDS];
	size_t used;
	struct v8_scripts scripts;
	struct v8_reader reader;
};

static int read_fake(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct fake *fake = context;

	if (!range_fits(address - BASE, size, sizeof(fake->words)))
		return -EFAULT;
	memcpy(bytes, (const char *)fake->words + (address - BASE), size);
	return 0;
}

static void start_reading(struct fake *fake)
{
	v8_scripts_done(&fake->scripts);
	fake->reader = (struct v8_reader){ { &layout, read_fake, fake, .bytes_left = MIB }, &fake->scripts };
}

static int set_up(void **state)
{
	struct fake *fake = *state = calloc(1, sizeof(*fake));

	fake->words[0] = BASE + V8_HEAP_OBJECT_TAG; /* the map of maps */
	fake->used = 2;
	start_reading(fake);
	return 0;
}

static int tear_down(void **state)
{
	v8_scripts_done(&((struct fake *)*state)->scripts);
	free(*state);
	return 0;
}

static uint64_t *words_of(struct fake *fake, uint64_t object)
{
	return &fake->words[(object - BASE) / V8_WORD_BYTES];
}

static uint64_t high(uint64_t number)
{
	return number << 32;
}

/* Adds a map, and an object with these bytes behind its first word. */
static uint64_t add(struct fake *fake, uint64_t type, const void *bytes, size_t size)
{
	uint64_t map = BASE + fake->used * V8_WORD_BYTES + V8_HEAP_OBJECT_TAG;
	uint64_t *words = words_of(fake, map);

	words[0] = fake->words[0];
	words[1] = high(type);
	words[2] = map;
	memcpy(&words[3], bytes, size);
	fake->used += align_up(3 * V8_WORD_BYTES + size, 16) / V8_WORD_BYTES;
	return map + 2 * V8_WORD_BYTES;
}

#define OBJECT(fake, type, ...)                                                                              \
	add(fake, type, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))

static uint64_t sequence(struct fake *fake, uint64_t type, size_t length, const void *bytes, size_t size)
{
	uint64_t content[16] = { high(length) };

	memcpy(&content[1], bytes, size);
	return add(fake, type, content, V8_WORD_BYTES + size);
}

static uint64_t text(struct fake *fake, const char *chars)
{
	return sequence(fake, ONE_BYTE_TYPE, strlen(chars), chars, strlen(chars));
}

static void strings_of_every_form_become_utf8(void **state)
{
	struct fake *fake = *state;
	static const uint16_t units[] = { 0x3bb, 0xd83d, 0xde00, 0x1b };
	uint64_t slice = OBJECT(fake, SLICED_TYPE, high(3), text(fake, "..f\xfcr.."), high(2));
	uint64_t cons = OBJECT(fake, CONS_TYPE, high(7), slice,
	                       sequence(fake, TWO_BYTE_TYPE, 4, units, sizeof(units)));
	scoped(free) char *whole = v8_string_text(&fake->reader.heap, cons, 100);
	scoped(free) char *cut = v8_string_text(&fake->reader.heap, cons, 2);

	assert_string_equal(whole, "fürλ😀?");
	assert_string_equal(cut, "fü");
}

static void cycles_and_false_lengths_give_no_text(void **state)
{
	struct fake *fake = *state;
	uint64_t cons = OBJECT(fake, CONS_TYPE, high(5), 0, text(fake, ""));
	uint64_t slice = OBJECT(fake, SLICED_TYPE, high(9), text(fake, "short"), high(1));

	words_of(fake, cons)[2] = cons;
	assert_null(v8_string_text(&fake->reader.heap, cons, 100));
	assert_null(v8_string_text(&fake->reader.heap, slice, 100));
}

/* `outer` on line 2 has `inner` inlined, whose line 4 runs from offset 8 on. Returns the code's start. */
static uint64_t add_optimized_code(struct fake *fake)
{
	uint64_t script = OBJECT(fake, SCRIPT_TYPE, text(fake, "a\r\nb\rc\nd"),
	                         text(fake, "file:///a%20b.js"), 0, high(7));
	uint64_t scope = OBJECT(fake, SCOPE_TYPE, high(1 << 12), 0, 0, text(fake, "inner"), 0, high(5));
	uint64_t outer = OBJECT(fake, SHARED_TYPE, 0, text(fake, "outer"), script, high(1));
	uint64_t inner = OBJECT(fake, SHARED_TYPE, 0, scope, script, high(2));
	uint64_t inlinings = OBJECT(fake, BYTE_ARRAY_TYPE, high(16), (3 + 1) << 1, 0);
	uint64_t data = OBJECT(fake, FIXED_ARRAY_TYPE, high(3),
	                       OBJECT(fake, FIXED_ARRAY_TYPE, high(1), inner), outer, inlinings);
	static const uint8_t table[] = { 9 << 1, 0x80 | 32, 0x80, 0x80, 0x80, 0x10 };
	uint64_t positions = sequence(fake, BYTE_ARRAY_TYPE, sizeof(table), table, sizeof(table));
	uint64_t stream = OBJECT(fake, STREAM_TYPE, 0, 0, 0, 0, 0), start = stream - V8_HEAP_OBJECT_TAG + 16;

	words_of(fake, stream)[1] =
		OBJECT(fake, CODE_TYPE, data, positions, stream, start, high(32) | OPTIMIZED_KIND);
	return start;
}

static void optimized_code_has_its_inlined_functions(void **state)
{
	struct fake *fake = *state;
	uint64_t start = add_optimized_code(fake);
	scoped(v8_code_free) struct v8_code *code = v8_code_new(&fake->reader, start + 20);

	assert_non_null(code);
	assert_string_equal(code->function.name, "outer");
	assert_string_equal(code->function.file, "/a b.js");
	assert_int_equal(code->inlinings.count, 1);
	assert_string_equal(code->inlinings.items[0].function.name, "inner");
	assert_int_equal(code->inlinings.items[0].function.start_line, 3);
	assert_int_equal(code->inlinings.items[0].call_line, 2);
	assert_null(v8_rows_find(&code->rows, 7));
	assert_int_equal(v8_rows_find(&code->rows, 8)->line, 4);
	assert_int_equal(v8_rows_find(&code->rows, 8)->inlining, 0);
	assert_null(v8_code_new(&fake->reader, start + 32));
}

static void check_bounds(const struct v8_code *code)
{
	array_each(row, &code->rows)
		assert_in_range(row->inlining + 1, 0, code->inlinings.count);
	array_each(inlining, &code->inlinings)
		assert_in_range(inlining->caller + 1, 0, inlining - code->inlinings.items);
}

static void any_damaged_word_leaves_the_code_consistent(void **state)
{
	struct fake *fake = *state;
	uint64_t start = add_optimized_code(fake);

	for (size_t at = 0; at < fake->used; at++) {
		uint64_t original = fake->words[at], own = BASE + at * V8_WORD_BYTES + V8_HEAP_OBJECT_TAG;
		uint64_t damages[] = { 0,
			               UINT64_MAX,
			               high(INT32_MAX),
			               high(1U << 31),
			               original + high(1),
			               original ^ 1U << 31,
			               own - 16,
			               own - 24,
			               fake->words[fake->used - 5] };

		for (size_t i = 0; i < COUNT_OF(damages); i++) {
			fake->words[at] = damages[i];
			start_reading(fake);

			scoped(v8_code_free) struct v8_code *code = v8_code_new(&fake->reader, start + 20);
			if (code)
				check_bounds(code);
		}
		fake->words[at] = original;
	}
}

static bool decode(void *context, uint64_t address, struct instruction *ret)
{
	struct cursor code = *(struct cursor *)context;

	cursor_bytes(&code, address);
	return instruction_decode(code, ret);
}

static void the_next_instructions_tell_whether_there_is_a_frame(void **state)
{
	static const uint8_t bytes[] = {
		0x50,             /* 0: push rax */
		0x58,             /* 1: pop rax */
		0x55,             /* 2: push rbp */
		0x48, 0x89, 0xe5, /* 3: mov rbp, rsp */
		0x56,             /* 6: push rsi */
		0x48, 0x8b, 0xe5, /* 7: mov rsp, rbp */
		0x5d,             /* 10: pop rbp */
		0xc2, 0x08, 0x00, /* 11: ret 8 */
		0xeb, 0xfe,       /* 14: jmp 14 */
	};
	static const struct {
		uint64_t pc;
		struct v8_frame_verdict verdict;
	} cases[] = { { 0, { false, 0 } }, { 1, { false, 8 } }, { 2, { false, 0 } },  { 3, { false, 8 } },
		      { 6, { true } },     { 10, { true } },    { 11, { false, 0 } }, { 14, { false, 0 } } };
	struct cursor code = cursor_over(bytes, sizeof(bytes));

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct v8_frame_verdict verdict =
			v8_judge_frame(&(struct v8_instructions){ decode, &code }, cases[i].pc);

		assert_int_equal(verdict.is_framed, cases[i].verdict.is_framed);
		assert_int_equal(verdict.return_address_at, cases[i].verdict.return_address_at);
	}
}

#define WITH_HEAP(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_HEAP(strings_of_every_form_become_utf8),
		WITH_HEAP(cycles_and_false_lengths_give_no_text),
		WITH_HEAP(optimized_code_has_its_inlined_functions),
		WITH_HEAP(any_damaged_word_leaves_the_code_consistent),
		cmocka_unit_test(the_next_instructions_tell_whether_there_is_a_frame),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
