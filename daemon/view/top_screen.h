/* Draws `everprof top`. */
#pragma once

#include "view/terminal.h"
#include "view/top_model.h"

struct top_screen {
	struct terminal terminal;
	size_t height;
	bool interactive; /* with a cursor and the keys */
	uint64_t dropped_samples;
};

/* Prints at most `height` lines; exactly that many if interactive and there is room. Returns 0 or -ENOMEM. */
int top_draw(const struct top *top, const struct top_screen *screen);
