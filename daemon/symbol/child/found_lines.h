/* What the sources of names have found for one address. */
#pragma once

#include "base/intern.h"
#include "symbol/protocol.h"
#include "symbol/symbolizer.h"

struct found_lines {
	/* The innermost inlined function first. A `name` of NULL is derived from the system name. */
	struct symbol_line lines[ANSWER_MAX_LINES];
	size_t count;
	struct intern texts;
};

void found_lines_done(struct found_lines *found);

/* A copy that lives as long as `found`, for text that would not. */
const char *found_lines_keep(struct found_lines *found, const char *text);
