/* One line per message on standard error, from any thread. Control characters are replaced. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_INFO,
	LOG_LEVEL_DEBUG,
};

/* Messages less severe than this are left out. The default is LOG_LEVEL_INFO. */
void log_set_level(enum log_level level);

bool log_shows(enum log_level level);

void log_message(enum log_level level, const char *format, ...) PRINTF_LIKE(2);

/* A warning, unless the same text is among the last few thousand distinct ones. */
void log_warning_once(const char *format, ...) PRINTF_LIKE(1);

#define log_error(...) log_message(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_message(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_message(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_message(LOG_LEVEL_DEBUG, __VA_ARGS__)
