#include "view/full_screen.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/arith.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

/* The alternate screen, with no cursor and no wrapping of long lines; and back. */
#define ENTER_SEQUENCE "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SEQUENCE "\033[0m\033[?7h\033[?25h\033[?1049l"

bool full_screen_is_possible(void)
{
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && !text_equal(getenv("TERM") ?: "dumb", "dumb");
}

static void hold_messages(struct full_screen *screen)
{
	screen->held_messages = isatty(STDERR_FILENO) ? memfd_create("messages", MFD_CLOEXEC) : -1;
	screen->real_stderr = screen->held_messages < 0 ? -1 : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
	if (screen->real_stderr >= 0)
		dup2(screen->held_messages, STDERR_FILENO);
}

static void release_messages(struct full_screen *screen)
{
	scoped_value(buffer_done) struct buffer messages = { 0 };

	if (screen->real_stderr >= 0) {
		dup2(screen->real_stderr, STDERR_FILENO);
		lseek(screen->held_messages, 0, SEEK_SET);
		read_to_end(screen->held_messages, MIB, &messages);
		fputs(buffer_text(&messages), stderr);
	}
	close_fd(&screen->real_stderr);
	close_fd(&screen->held_messages);
}

int full_screen_enter(struct full_screen *screen, struct error *err)
{
	if (tcgetattr(STDIN_FILENO, &screen->saved) < 0)
		return error_errno(err, "reading the terminal's settings");

	/* Ctrl-S is turned off, as a stopped terminal would stop the thread that takes the samples. */
	struct termios raw = screen->saved;
	raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	raw.c_iflag &= ~(tcflag_t)IXON;
	raw.c_cc[VMIN] = 1;
	raw.c_cc[VTIME] = 0;
	if (tcsetattr(STDIN_FILENO, TCSANOW, &raw) < 0)
		return error_errno(err, "setting up the terminal");
	screen->entered = true;
	hold_messages(screen);
	fputs(ENTER_SEQUENCE, stdout);
	return 0;
}

void full_screen_leave(struct full_screen *screen)
{
	if (!screen->entered)
		return;
	screen->entered = false;
	fputs(LEAVE_SEQUENCE, stdout);
	fflush(stdout);
	tcsetattr(STDIN_FILENO, TCSANOW, &screen->saved);
	release_messages(screen);
}

void full_screen_size(size_t *ret_width, size_t *ret_height)
{
	struct winsize size = { 0 };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	*ret_width = size.ws_col ?: 80;
	*ret_height = size.ws_row ?: 24;
}

void full_screen_show(const char *lines, size_t height)
{
	for (size_t row = 1; row <= height; row++) {
		size_t length = strcspn(lines, "\n");

		printf("\033[%zuH\033[2K%.*s", row, (int)length, lines);
		lines += length + (lines[length] != 0);
	}
	fflush(stdout);
}

int key_next(const char **input)
{
	const char *text = *input;

	if (text[0] != '\033' || (text[1] != '[' && text[1] != 'O'))
		return (unsigned char)*(*input)++;

	const char *final = text + 2 + strspn(text + 2, "0123456789;");
	*input = final + (*final != 0);
	if (*final >= 'A' && *final <= 'D')
		return KEY_UP + (*final - 'A');
	if (text_after(text + 2, "5~"))
		return KEY_PAGE_UP;
	return text_after(text + 2, "6~") ? KEY_PAGE_DOWN : KEY_UNKNOWN;
}
