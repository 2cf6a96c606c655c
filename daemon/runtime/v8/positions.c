#include "runtime/v8/positions.h"

#include "base/arith.h"

/* A packed position, whose two numbers are stored plus one. */
enum {
	IS_EXTERNAL = 1,
	SCRIPT_OFFSET_SHIFT = 1,
	SCRIPT_OFFSET_MASK = (1 << 30) - 1,
	INLINING_SHIFT = 31,
	INLINING_MASK = (1 << 16) - 1,
};

enum {
	ENTRY_FLAG_BITS = 2
};

struct v8_position v8_position_unpack(uint64_t packed)
{
	return (struct v8_position){
		packed & IS_EXTERNAL ? -1 : (int32_t)(packed >> SCRIPT_OFFSET_SHIFT & SCRIPT_OFFSET_MASK) - 1,
		(int32_t)(packed >> INLINING_SHIFT & INLINING_MASK) - 1,
	};
}

bool v8_position_next(struct v8_position_reader *reader)
{
	if (!reader->table.left)
		return false;

	/* The older form is a zigzag number whose sign marks a statement: in effect, one flag bit. */
	uint64_t step = cursor_uleb128(&reader->table), zigzag = cursor_uleb128(&reader->table);
	step >>= reader->layout->marks_breakable_positions ? ENTRY_FLAG_BITS : 1;
	reader->packed += zigzag >> 1 ^ -(zigzag & 1);
	if (!range_fits(reader->steps, step, INT32_MAX))
		cursor_fail(&reader->table);
	reader->steps += step;
	reader->code_offset = reader->steps ? reader->steps - 1 : 0;
	return !reader->table.overrun;
}

bool v8_rows_add(struct v8_rows *rows, struct v8_row row)
{
	const struct v8_row *last = rows->count ? &rows->items[rows->count - 1] : NULL;

	return (last && last->line == row.line && last->inlining == row.inlining) ||
	       array_push(rows, row) == 0;
}

const struct v8_row *v8_rows_find(const struct v8_rows *rows, uint64_t offset)
{
	size_t low = 0, high = rows->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (rows->items[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &rows->items[low - 1] : NULL;
}

void v8_rows_of_bytecode(struct v8_heap *heap, uint64_t table, const struct v8_script *script,
                         struct v8_rows *rows)
{
	struct buffer bytes = { 0 };
	bool is_sound = v8_read_byte_array(heap, table, &bytes);
	struct v8_position_reader reader = { heap->layout, cursor_over(bytes.bytes, bytes.size) };

	while (is_sound && v8_position_next(&reader)) {
		uint32_t line = v8_script_line(script, v8_position_unpack(reader.packed).in_script);

		is_sound = v8_rows_add(rows, (struct v8_row){ reader.code_offset, line, V8_NOT_INLINED });
	}
	if (!is_sound || reader.table.overrun)
		array_done(rows);
	buffer_done(&bytes);
}
