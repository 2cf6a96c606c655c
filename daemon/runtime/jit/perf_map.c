/* Lines of "START SIZE name", with the numbers in hex. */
#include "base/arith.h"
#include "runtime/jit/formats.h"

static void skip_spaces(struct cursor *line)
{
	while (line->left && (*line->next == ' ' || *line->next == '\t'))
		cursor_u8(line);
}

static int digit_value(uint8_t digit)
{
	if (digit >= '0' && digit <= '9')
		return digit - '0';
	return (digit | 0x20) >= 'a' && (digit | 0x20) <= 'f' ? (digit | 0x20) - 'a' + 10 : -1;
}

/* Returns 0 unless a number and a space come next. */
static uint64_t read_hex(struct cursor *line)
{
	uint64_t value = 0;

	skip_spaces(line);
	if (line->left > 2 && memcmp(line->next, "0x", 2) == 0)
		cursor_bytes(line, 2);
	while (line->left && digit_value(*line->next) >= 0 && !(value >> 60))
		value = value << 4 | digit_value(cursor_u8(line));
	return line->left && (*line->next == ' ' || *line->next == '\t') ? value : 0;
}

static int parse_line(struct cursor line, struct jit_changes *changes)
{
	uint64_t start = read_hex(&line), size = read_hex(&line);

	if (!jit_range_is_sane(start, size))
		return 0;
	skip_spaces(&line);
	line.left -= line.left && line.next[line.left - 1] == '\r';
	return jit_changes_add(
		changes, (struct jit_change){ start, size, jit_code_new(&(struct jit_code_parts){ line }) });
}

int64_t perf_map_parse(struct perf_map_parser *parser, struct cursor bytes, struct jit_changes *changes)
{
	size_t size = bytes.left;

	for (const uint8_t *end; bytes.left && (end = memchr(bytes.next, '\n', bytes.left));
	     cursor_u8(&bytes)) {
		struct cursor line = cursor_split(&bytes, end - bytes.next);

		if (!parser->is_in_long_line && parse_line(line, changes) < 0)
			return -ENOMEM;
		parser->is_in_long_line = false;
	}
	if (bytes.left < JIT_WINDOW_BYTES)
		return (int64_t)(size - bytes.left);
	parser->is_in_long_line = true;
	return (int64_t)size;
}
