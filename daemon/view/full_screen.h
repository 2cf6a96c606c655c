/* The terminal on standard input and output, taken over: whole frames out, single keys in. */
#pragma once

#include <termios.h>

#include "view/terminal.h"

/* All zeros is a screen that was never entered. */
struct full_screen {
	bool entered;
	struct termios saved;
	int real_stderr, held_messages;
};

bool full_screen_is_possible(void);

/* Until the screen is left, what goes to standard error is held back if that is a terminal too. */
int full_screen_enter(struct full_screen *screen, struct error *err);
void full_screen_leave(struct full_screen *screen);

void full_screen_size(size_t *ret_width, size_t *ret_height);

/* Replaces what is shown by these lines. */
void full_screen_show(const char *lines, size_t height);

/* Above the values of bytes. */
enum key {
	KEY_UNKNOWN = 256,
	KEY_UP,
	KEY_DOWN,
	KEY_RIGHT,
	KEY_LEFT,
	KEY_PAGE_UP,
	KEY_PAGE_DOWN,
};

/* Consumes one key from what was read from the terminal, and returns its byte or an enum key. */
int key_next(const char **input);
