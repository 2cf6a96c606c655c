/* Text for a terminal, or for a file that someone will show in one. Other people's text stays text. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

struct terminal {
	FILE *out;
	size_t width; /* in columns; 0 means that nothing is shortened */
	bool colour;
	bool unicode;
};

/* Looks at the stream, and at COLUMNS, NO_COLOR, TERM and the locale. */
struct terminal terminal_of(FILE *out);

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_KERNEL,
	STYLE_WORSE,
	STYLE_BETTER,
	STYLE_SELECTED,
};

void terminal_set_style(const struct terminal *terminal, enum style style);

/* The columns that terminal_write() fills when it has room. */
size_t terminal_text_width(const char *text);

/*
 * Writes the text in at most `room` columns, with the middle left out if need be, and returns the
 * columns filled. Whatever a terminal would obey or hide becomes '?'.
 */
size_t terminal_write(const struct terminal *terminal, const char *text, size_t room);

/* The same, with the end left out. */
size_t terminal_write_start(const struct terminal *terminal, const char *text, size_t room);

/* One line, made safe in the same way and never shortened. */
void terminal_line(const struct terminal *terminal, enum style style, const char *format, ...) PRINTF_LIKE(3);

void terminal_pad(const struct terminal *terminal, size_t columns);

static inline const char *terminal_plus_minus(const struct terminal *terminal)
{
	return terminal->unicode ? "±" : "+-";
}
