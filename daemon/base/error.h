/*
 * An error is a negative errno and a message that gains context on its way up. Lower layers
 * describe; the layer that decides what happens next logs. `err` may always be NULL.
 */
#pragma once

#include <errno.h>

struct error {
	char message[512];
};

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

void error_write(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3);
void error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* errno as a negative code, even if the call that failed forgot to set it. */
static inline int negative_errno(void)
{
	int code = -errno;

	return code < 0 ? code : -EIO;
}

/* These evaluate to the code. They are macros so that the analyzer sees it. */

/* The message as given. */
#define error_set(err, code, ...)                                                                            \
	({                                                                                                   \
		int code_ = (code);                                                                          \
		error_write((err), 0, __VA_ARGS__);                                                          \
		code_;                                                                                       \
	})

/* The message, a colon and the code's description. */
#define error_code(err, code, ...)                                                                           \
	({                                                                                                   \
		int code_ = (code);                                                                          \
		error_write((err), code_, __VA_ARGS__);                                                      \
		code_;                                                                                       \
	})

/* Puts context in front of the message that is already there. */
#define error_wrap(err, code, ...)                                                                           \
	({                                                                                                   \
		int code_ = (code);                                                                          \
		error_prefix((err), __VA_ARGS__);                                                            \
		code_;                                                                                       \
	})

#define error_errno(err, ...) error_code((err), negative_errno(), __VA_ARGS__)
#define error_no_memory(err) error_set((err), -ENOMEM, "out of memory")
