/*
 * The two formats. Each parser is given the bytes from where it left off, takes as many whole lines or
 * records as there are, and returns how far to move on, or a negative errno if the file is of no more use.
 */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "runtime/jit/code.h"

/* Files get their times from a clock that moves in ticks, of this length at most. */
#define FILE_CLOCK_TICK_NS (10 * MILLISECOND_NS)

enum {
	JIT_WINDOW_BYTES = 1 << 20 /* a parser moves on if it is given this many */
};

struct perf_map_parser {
	bool is_in_long_line;
};

int64_t perf_map_parse(struct perf_map_parser *parser, struct cursor bytes, struct jit_changes *changes);

/* All zeros is at the start of a file. */
struct jitdump_parser {
	bool has_header, has_own_clock, adds_text_offset;

	/* Lines and unwind data come ahead of their code. */
	uint64_t lines_address;
	ARRAY(struct jit_line) lines;
	struct buffer files, eh_frame;
	uint32_t header_bytes_before_eh_frame;
};

void jitdump_parser_done(struct jitdump_parser *parser);

/* Of a record that is larger than the window, the start is enough: the result is then beyond the bytes. */
int64_t jitdump_parse(struct jitdump_parser *parser, struct cursor bytes, struct jit_changes *changes);
