/* One line per message on standard error, from any thread. Control characters are replaced. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_INFO,
	LOG_LEVEL_DEBUG,
	LOG_LEVEL_COUNT
};

enum log_format {
	LOG_FORMAT_TEXT,
	LOG_FORMAT_JSON,
};

/* Messages less severe than this are left out. The default is LOG_LEVEL_INFO. */
void log_set_level(enum log_level level);
void log_set_format(enum log_format format);
enum log_format log_current_format(void);

/* If standard error is systemd's journal, lines will tell it their priority. Call it before starting threads.
 */
void log_detect_journal(void);

/* From now on, lines that nobody reads are dropped and counted, so that a full pipe holds up no thread. */
void log_never_block(void);

bool log_shows(enum log_level level);
const char *log_level_name(enum log_level level);

/* How many lines of this level have been written. */
uint64_t log_count(enum log_level level);

void log_message(enum log_level level, const char *format, ...) PRINTF_LIKE(2);

/*
 * A warning, unless the same text is among the last few thousand distinct ones. The format stands for the
 * cause: unless debugging, one cause gets LOG_LINES_PER_CAUSE lines an hour, however many things it befalls.
 */
void log_warning_once(const char *format, ...) PRINTF_LIKE(1);

enum {
	LOG_LINES_PER_CAUSE = 20
};

#define log_error(...) log_message(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_message(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_message(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_message(LOG_LEVEL_DEBUG, __VA_ARGS__)
