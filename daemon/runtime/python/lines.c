#include "runtime/python/lines.h"

enum {
	NO_LINE_3_10 = -128,

	/* The kinds of entry from 3.11 on. The lower ones stay on the line. */
	LOCATION_ONE_LINE = 10, /* and the next two: the line goes up by 0, 1 or 2 */
	LOCATION_NO_COLUMNS = 13,
	LOCATION_LONG = 14,
	LOCATION_NONE = 15,
	ENTRY_START = 0x80,
};

/* 3.9: pairs of steps, in bytes and in lines, from the start of one line to that of the next. */
static int64_t line_by_starts(struct cursor table, int64_t line, uint64_t offset)
{
	for (uint64_t at = 0; table.left >= 2 && (at += cursor_u8(&table)) <= offset;)
		line += (int8_t)cursor_u8(&table);
	return line;
}

/* 3.10: pairs of a range's length in bytes and its step in lines. */
static int64_t line_by_ranges(struct cursor table, int64_t line, uint64_t offset)
{
	for (uint64_t end = 0; table.left >= 2;) {
		end += cursor_u8(&table);
		int8_t step = (int8_t)cursor_u8(&table);

		line += step == NO_LINE_3_10 ? 0 : step;
		if (end > offset)
			return step == NO_LINE_3_10 ? 0 : line;
	}
	return 0;
}

/* Six bits a byte, the lowest first; the lowest of all is the sign. */
static int64_t read_step(struct cursor *table)
{
	uint64_t number = 0;
	uint8_t byte = 0x40;

	for (unsigned shift = 0; byte & 0x40 && shift < 36; shift += 6) {
		byte = cursor_u8(table);
		number |= (uint64_t)(byte & 0x3f) << shift;
	}
	return number & 1 ? -(int64_t)(number >> 1) : (int64_t)(number >> 1);
}

/* From 3.11 on: entries for up to eight instructions. Only an entry's first byte has the top bit. */
static int64_t line_by_locations(struct cursor table, int64_t line, uint64_t instruction)
{
	for (uint64_t end = 0; table.left;) {
		uint8_t head = *(const uint8_t *)cursor_bytes(&table, 1);
		unsigned kind = head >> 3 & 15;

		if (!(head & ENTRY_START))
			continue;
		if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
			line += read_step(&table);
		else if (kind >= LOCATION_ONE_LINE && kind < LOCATION_NO_COLUMNS)
			line += kind - LOCATION_ONE_LINE;
		end += (head & 7) + 1;
		if (end > instruction)
			return kind == LOCATION_NONE || table.overrun ? 0 : line;
	}
	return 0;
}

uint32_t python_line_of(unsigned minor, struct cursor table, uint32_t first_line, uint32_t instruction)
{
	int64_t line = minor <= 9    ? line_by_starts(table, first_line, 2 * (uint64_t)instruction)
	               : minor == 10 ? line_by_ranges(table, first_line, 2 * (uint64_t)instruction)
	                             : line_by_locations(table, first_line, instruction);

	return line > 0 && line <= INT32_MAX ? line : 0;
}
