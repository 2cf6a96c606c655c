#include "runtime/v8/code.h"

#include "base/arith.h"
#include "object/machine.h"
#include "runtime/v8/maglev.h"

enum {
	MAX_CODE_BYTES = 2 * MIB,
	MAX_INLININGS = 1024,
	STREAM_ALIGNMENT = 16,
	STREAM_CODE_AT = 8,
	WRAPPER_SHARED_AT = 8,
	INLINING_BYTES = 16,
	INLINED_ITSELF = -1,
	LAST_PREFIX = 1, /* Wide and ExtraWide are the first two bytecodes */
};

void v8_code_free(struct v8_code *code)
{
	if (!code)
		return;
	array_each(inlining, &code->inlinings)
		v8_function_done(&inlining->function);
	array_done(&code->inlinings);
	array_done(&code->rows);
	v8_function_done(&code->function);
	free(code->bytes);
	free(code);
}

size_t v8_code_bytes(const struct v8_code *code)
{
	size_t bytes = sizeof(*code) + code->size + code->rows.capacity * sizeof(struct v8_row) +
	               v8_function_bytes(&code->function);

	array_each(inlining, &code->inlinings)
		bytes += v8_function_bytes(&inlining->function);
	return bytes;
}

/* An InstructionStream and its Code point at each other. */
static uint64_t code_of_stream(struct v8_heap *heap, uint64_t stream)
{
	const struct v8_layout *layout = heap->layout;

	if (v8_type(heap, stream) != layout->stream_type)
		return 0;

	uint64_t code = v8_typed_field(heap, stream, STREAM_CODE_AT, layout->code_type);
	return v8_field(heap, code, layout->code_stream_at) == stream ? code : 0;
}

/* The Code of the nearest InstructionStream before an address, or 0. */
static uint64_t find_code_before(struct v8_heap *heap, uint64_t address)
{
	uint64_t words[MACHINE_PAGE_BYTES / V8_WORD_BYTES];

	for (uint64_t at = align_down(address, STREAM_ALIGNMENT); address - at < MAX_CODE_BYTES;) {
		uint64_t page = align_down(at - 1, MACHINE_PAGE_BYTES);

		if (!v8_heap_read(heap, page, words, at - page))
			return 0;
		while (at > page) {
			at -= STREAM_ALIGNMENT;

			const uint64_t *header = &words[(at - page) / V8_WORD_BYTES];
			uint64_t code = v8_is_object(header[0]) && v8_is_object(header[1])
			                        ? code_of_stream(heap, at + V8_HEAP_OBJECT_TAG)
			                        : 0;
			if (code)
				return code;
		}
	}
	return 0;
}

/* 0 if there is no such bytecode. */
static size_t skip_bytecode(const struct v8_layout *layout, struct cursor *bytecode)
{
	uint8_t operation = cursor_u8(bytecode);
	size_t scale = operation <= LAST_PREFIX ? operation + 1 : 0;

	if (scale)
		operation = cursor_u8(bytecode);

	size_t size = operation < layout->bytecode_count ? layout->bytecode_sizes[scale][operation] : 0;
	return size && cursor_bytes(bytecode, size - 1) ? size + !!scale : 0;
}

/* The table has the size of the prologue's machine code, then that of each bytecode's. */
static void read_baseline(struct v8_heap *heap, uint64_t object, struct v8_code *code)
{
	const struct v8_layout *layout = heap->layout;
	struct buffer table_bytes = { 0 }, bytecode_bytes = { 0 };
	bool is_sound =
		v8_read_byte_array(heap, v8_field(heap, object, layout->code_positions_at), &table_bytes) &&
		v8_read_bytecode(heap, v8_field(heap, object, layout->code_data_at), &bytecode_bytes);
	struct cursor table = cursor_over(table_bytes.bytes, table_bytes.size);
	struct cursor bytecode = cursor_over(bytecode_bytes.bytes, bytecode_bytes.size);
	uint64_t offset = is_sound ? cursor_uleb128(&table) : 0;

	code->kind = V8_CODE_BASELINE;
	code->prologue_bytes = offset;
	while (is_sound && table.left) {
		is_sound = v8_rows_add(&code->rows,
		                       (struct v8_row){ offset, bytecode_bytes.size - bytecode.left }) &&
		           skip_bytecode(layout, &bytecode);
		offset += cursor_uleb128(&table);
	}
	if (!is_sound || table.overrun || bytecode.left || offset > code->size)
		array_done(&code->rows);
	buffer_done(&table_bytes);
	buffer_done(&bytecode_bytes);
}

static uint64_t unwrap(struct v8_heap *heap, uint64_t shared)
{
	return v8_type(heap, shared) == heap->layout->wrapper_type ? v8_field(heap, shared, WRAPPER_SHARED_AT)
	                                                           : shared;
}

/* The scripts of the code's own function, and then of its inlinings; NULL where there is none. */
struct scripts_of_code {
	const struct v8_script *items[MAX_INLININGS + 1];
};

static uint32_t line_of(const struct scripts_of_code *scripts, struct v8_position position)
{
	const struct v8_script *script = scripts->items[position.inlining + 1];

	return script ? v8_script_line(script, position.in_script) : 0;
}

static bool read_inlinings(struct v8_reader *reader, uint64_t data, struct v8_code *code,
                           struct scripts_of_code *scripts)
{
	struct v8_heap *heap = &reader->heap;
	uint64_t literals = v8_element(heap, data, heap->layout->deopt_literals_index);
	struct buffer bytes = { 0 };
	bool is_sound = v8_read_byte_array(heap, v8_element(heap, data, heap->layout->deopt_inlinings_index),
	                                   &bytes) &&
	                bytes.size <= MAX_INLININGS * INLINING_BYTES;

	for (struct cursor table = cursor_over(bytes.bytes, bytes.size); is_sound && table.left;) {
		struct cursor entry = cursor_split(&table, INLINING_BYTES);
		struct v8_position call = v8_position_unpack(cursor_u64(&entry));
		int32_t index = (int32_t)cursor_u32(&entry), count = (int32_t)code->inlinings.count;
		uint64_t shared = index == INLINED_ITSELF
		                          ? v8_element(heap, data, heap->layout->deopt_shared_index)
		                          : v8_element(heap, literals, (uint32_t)index);

		is_sound = !entry.overrun && call.inlining < count &&
		           array_push(&code->inlinings,
		                      (struct v8_inlining){ .call_line = line_of(scripts, call),
		                                            .caller = call.inlining }) == 0;
		if (!is_sound)
			break;

		struct v8_function *function = &code->inlinings.items[count].function;
		if (!(scripts->items[count + 1] = v8_function_init(function, reader, unwrap(heap, shared))))
			v8_function_done(function);
	}
	buffer_done(&bytes);
	return is_sound;
}

static void read_optimized_rows(struct v8_heap *heap, uint64_t table, const struct scripts_of_code *scripts,
                                struct v8_code *code)
{
	struct buffer bytes = { 0 };
	bool is_sound = v8_read_byte_array(heap, table, &bytes);
	struct v8_position_reader reader = { heap->layout, cursor_over(bytes.bytes, bytes.size) };

	while (is_sound && v8_position_next(&reader)) {
		struct v8_position position = v8_position_unpack(reader.packed);

		is_sound = position.inlining < (int32_t)code->inlinings.count &&
		           v8_rows_add(&code->rows,
		                       (struct v8_row){ reader.code_offset, line_of(scripts, position),
		                                        position.inlining });
	}
	if (!is_sound || reader.table.overrun)
		array_done(&code->rows);
	buffer_done(&bytes);
}

static void read_maglev_rows(struct v8_heap *heap, uint64_t object, const struct scripts_of_code *scripts,
                             struct v8_code *code)
{
	scoped(array) struct v8_sites sites = { 0 };
	struct v8_row last = { .inlining = V8_NOT_INLINED };
	bool is_sound = true;

	v8_maglev_sites(heap, object, code, &sites);
	array_each(site, &sites) {
		struct v8_row row = { site->offset, line_of(scripts, site->position),
			              site->position.inlining };

		if (row.offset > last.offset)
			is_sound &= v8_rows_add(&code->rows, v8_maglev_row_between(code, last, row)) &&
			            v8_rows_add(&code->rows, row);
		last = row;
	}
	if (!is_sound || !v8_rows_add(&code->rows, (struct v8_row){ last.offset + 1, 0, V8_NOT_INLINED }))
		array_done(&code->rows);
}

static void read_optimized(struct v8_reader *reader, uint64_t object, bool is_maglev, struct v8_code *code)
{
	struct v8_heap *heap = &reader->heap;
	uint64_t data = v8_field(heap, object, heap->layout->code_data_at);
	uint64_t shared = unwrap(heap, v8_element(heap, data, heap->layout->deopt_shared_index));
	struct scripts_of_code scripts = { { v8_function_init(&code->function, reader, shared) } };

	if (!scripts.items[0]) {
		v8_function_done(&code->function);
		return;
	}
	code->kind = V8_CODE_OPTIMIZED;
	if (!read_inlinings(reader, data, code, &scripts))
		return;
	read_optimized_rows(heap, v8_field(heap, object, heap->layout->code_positions_at), &scripts, code);
	if (is_maglev && !code->rows.count)
		read_maglev_rows(heap, object, &scripts, code);
}

struct v8_code *v8_code_new(struct v8_reader *reader, uint64_t address)
{
	struct v8_heap *heap = &reader->heap;
	const struct v8_layout *layout = heap->layout;
	uint64_t object = find_code_before(heap, address);
	scoped(v8_code_free) struct v8_code *code = object ? calloc(1, sizeof(*code)) : NULL;

	if (!code)
		return NULL;
	code->start = v8_field(heap, object, layout->code_start_at);
	code->size = v8_field32(heap, object, layout->code_size_at);
	if (address - code->start >= code->size || code->size > MAX_CODE_BYTES ||
	    !(code->bytes = malloc(code->size)) || !v8_heap_read(heap, code->start, code->bytes, code->size))
		return NULL;

	/* Maglev and TurboFan follow the baseline compiler in the list of kinds. */
	int32_t kind = (int32_t)v8_field32(heap, object, layout->code_flags_at) & layout->code_kind_mask;
	if (kind == layout->regexp_kind)
		code->kind = V8_CODE_REGEXP;
	else if (kind == layout->baseline_kind)
		read_baseline(heap, object, code);
	else if (kind == layout->baseline_kind + 1 || kind == layout->baseline_kind + 2)
		read_optimized(reader, object, kind == layout->baseline_kind + 1, code);

	v8_heap_forget(heap);
	return v8_type(heap, object) == layout->code_type &&
	                       v8_field(heap, object, layout->code_start_at) == code->start
	               ? take(code)
	               : NULL;
}
