/* The format of Linux's tools/perf/Documentation/jitdump-specification.txt. */
#include "base/arith.h"
#include "base/text.h"
#include "runtime/jit/formats.h"

enum {
	MAGIC = 0x4a695444,
	FILE_HEADER_BYTES = 40,
	RECORD_HEADER_BYTES = 16,
	FLAG_CPU_COUNTER_CLOCK = 1,
	MAX_EH_FRAME_BYTES = 8192, /* it is searched for each frame */
	PERF_TEXT_OFFSET = 0x40,
};

enum record_kind {
	RECORD_LOAD,
	RECORD_MOVE,
	RECORD_LINES,
	RECORD_CLOSE,
	RECORD_UNWIND_DATA,
};

void jitdump_parser_done(struct jitdump_parser *parser)
{
	array_done(&parser->lines);
	buffer_done(&parser->files);
	buffer_done(&parser->eh_frame);
	*parser = (struct jitdump_parser){ 0 };
}

static int64_t parse_file_header(struct jitdump_parser *parser, struct cursor bytes)
{
	uint32_t magic = cursor_u32(&bytes), version = cursor_u32(&bytes), size = cursor_u32(&bytes);

	cursor_bytes(&bytes, 20); /* the machine, padding, the PID and the time */
	parser->has_own_clock = cursor_u64(&bytes) & FLAG_CPU_COUNTER_CLOCK;
	if (bytes.overrun)
		return 0;
	if (magic != MAGIC || version < 1 || version > 2 || size < FILE_HEADER_BYTES ||
	    size > JIT_WINDOW_BYTES)
		return -EBADMSG;
	parser->has_header = true;
	return size;
}

/* Returns where the text is among the files. Code goes back and forth between a few of them. */
static uint32_t keep_file(struct jitdump_parser *parser, const char *file)
{
	enum {
		LINES_TO_LOOK_BACK = 32
	};
	size_t count = parser->lines.count, position = parser->files.size;

	for (size_t back = 1; back <= min(count, (size_t)LINES_TO_LOOK_BACK); back++) {
		uint32_t known = parser->lines.items[count - back].file;

		if ((back == 1 && text_equal(file, "\xff")) || /* "the same as before" */
		    text_equal(file, buffer_text(&parser->files) + known))
			return known;
	}
	buffer_append(&parser->files, file, strlen(file) + 1);
	return position;
}

static int compare_lines(const void *left, const void *right)
{
	return compare(((const struct jit_line *)left)->offset, ((const struct jit_line *)right)->offset);
}

static void parse_lines(struct jitdump_parser *parser, struct cursor record)
{
	uint64_t start = cursor_u64(&record), count = cursor_u64(&record);

	parser->lines_address = start;
	parser->lines.count = 0;
	buffer_truncate(&parser->files, 0);
	for (; count; count--) {
		uint64_t offset =
			max(cursor_u64(&record), start) - start; /* Erlang's first is ahead of the code */
		uint32_t line = cursor_u32(&record);

		cursor_u32(&record); /* the discriminator */
		struct jit_line entry = { offset, line > INT32_MAX ? 0 : line,
			                  keep_file(parser, cursor_text(&record)) };
		if (record.overrun || parser->files.failed ||
		    (offset <= JIT_MAX_CODE_BYTES && array_push(&parser->lines, entry) < 0)) {
			parser->lines.count = 0;
			return;
		}
	}
	array_sort(&parser->lines, compare_lines);
}

/* LLVM and V8 add the size of the ELF header that perf once put ahead of the code. Others do not. */
static void remove_text_offset(struct jitdump_parser *parser, uint64_t code_bytes)
{
	const struct jit_line *lines = parser->lines.items;
	size_t count = parser->lines.count;

	if (!count)
		return;
	if (lines[0].offset <= PERF_TEXT_OFFSET)
		parser->adds_text_offset = lines[0].offset == PERF_TEXT_OFFSET;
	else if (lines[count - 1].offset > code_bytes)
		parser->adds_text_offset = true;
	if (parser->adds_text_offset)
		array_each(line, &parser->lines)
			line->offset -= PERF_TEXT_OFFSET;
}

/* The specification puts .eh_frame_hdr first, but most writers put it last. Its first byte is 1. */
static void parse_unwind_data(struct jitdump_parser *parser, struct cursor record)
{
	uint64_t size = cursor_u64(&record), header_bytes = cursor_u64(&record);

	cursor_u64(&record); /* how much of it is mapped */
	const uint8_t *data = cursor_bytes(&record, size);
	buffer_truncate(&parser->eh_frame, 0);
	if (!data || header_bytes >= size || size > MAX_EH_FRAME_BYTES)
		return;
	parser->header_bytes_before_eh_frame = data[0] == 1 ? header_bytes : 0;
	buffer_append(&parser->eh_frame, data + parser->header_bytes_before_eh_frame, size - header_bytes);
}

static int parse_load(struct jitdump_parser *parser, struct cursor record, int64_t time_ns,
                      struct jit_changes *changes)
{
	cursor_bytes(&record, 16); /* the PID, the TID and the address once more */
	uint64_t start = cursor_u64(&record), size = cursor_u64(&record);
	cursor_u64(&record); /* its number */
	const char *symbol = cursor_text(&record);

	if (start != parser->lines_address)
		parser->lines.count = 0;
	remove_text_offset(parser, size);

	struct jit_code_parts parts = {
		cursor_over(symbol, strlen(symbol)),
		cursor_over(parser->lines.items, parser->lines.count * sizeof(struct jit_line)),
		cursor_over(parser->files.bytes, parser->lines.count ? parser->files.size : 0),
		cursor_over(parser->eh_frame.bytes, parser->eh_frame.failed ? 0 : parser->eh_frame.size),
		align_up(size, 8) + parser->header_bytes_before_eh_frame,
		cursor_split(&record, min(size, record.left)),
	};
	int r = jit_range_is_sane(start, size)
	                ? jit_changes_add(changes, (struct jit_change){ start, size, jit_code_new(&parts),
	                                                                .time_ns = time_ns })
	                : 0;
	parser->lines.count = 0;
	buffer_truncate(&parser->eh_frame, 0);
	return r;
}

static int parse_move(struct cursor record, int64_t time_ns, struct jit_changes *changes)
{
	cursor_bytes(&record, 16);
	uint64_t from = cursor_u64(&record), to = cursor_u64(&record), size = cursor_u64(&record);

	if (record.overrun || !jit_range_is_sane(from, size) || !jit_range_is_sane(to, size))
		return -EBADMSG;
	return jit_changes_add(changes,
	                       (struct jit_change){ to, size, .moved_from = from, .time_ns = time_ns });
}

static int parse_record(struct jitdump_parser *parser, struct cursor record, struct jit_changes *changes)
{
	uint32_t kind = cursor_u32(&record);

	cursor_u32(&record);
	uint64_t stamp = cursor_u64(&record);
	int64_t time_ns = parser->has_own_clock || stamp > INT64_MAX ? 0 : (int64_t)stamp;

	if (kind == RECORD_LOAD)
		return parse_load(parser, record, time_ns, changes);
	if (kind == RECORD_MOVE)
		return parse_move(record, time_ns, changes);
	if (kind == RECORD_LINES)
		parse_lines(parser, record);
	else if (kind == RECORD_UNWIND_DATA)
		parse_unwind_data(parser, record);
	return 0;
}

int64_t jitdump_parse(struct jitdump_parser *parser, struct cursor bytes, struct jit_changes *changes)
{
	int64_t taken = 0;

	if (!parser->has_header)
		return parse_file_header(parser, bytes);
	while (bytes.left >= RECORD_HEADER_BYTES) {
		struct cursor header = bytes;

		cursor_u32(&header);
		uint32_t size = cursor_u32(&header);
		if (size < RECORD_HEADER_BYTES || size > JIT_MAX_CODE_BYTES)
			return -EBADMSG;
		if (size > bytes.left && bytes.left < JIT_WINDOW_BYTES)
			break;

		int r = parse_record(parser, cursor_split(&bytes, min((size_t)size, bytes.left)), changes);
		if (r < 0)
			return r;
		taken += size;
	}
	return taken;
}
