/* V8's source position tables, and the lines that they come to. */
#pragma once

#include "base/array.h"
#include "base/cursor.h"
#include "runtime/v8/script.h"

enum {
	V8_NOT_INLINED = -1
};

struct v8_position {
	int32_t in_script; /* -1 if there is none */
	int32_t inlining;
};

struct v8_position v8_position_unpack(uint64_t packed);

/* Starts as zeros but for the first two. */
struct v8_position_reader {
	const struct v8_layout *layout;
	struct cursor table;
	uint64_t steps; /* from the function's entry, which has the offset -1 */
	uint64_t code_offset, packed;
};

/* Moves to the next entry. Returns false at the end, and at damage, which sets the cursor's `overrun`. */
bool v8_position_next(struct v8_position_reader *reader);

/* Holds from its offset in bytecode or machine code up to the next row's. */
struct v8_row {
	uint32_t offset, line;
	int32_t inlining;
};

struct v8_rows {
	struct v8_row *items;
	size_t count, capacity;
};

/* Leaves out a row that says the same as the last. Returns false without memory. */
bool v8_rows_add(struct v8_rows *rows, struct v8_row row);

/* NULL before the first row. */
const struct v8_row *v8_rows_find(const struct v8_rows *rows, uint64_t offset);

/* The lines of a function's bytecode. There are none unless V8 has needed them. */
void v8_rows_of_bytecode(struct v8_heap *heap, uint64_t table, const struct v8_script *script,
                         struct v8_rows *rows);
