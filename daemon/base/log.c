#include "base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "base/hash.h"
#include "base/text.h"

enum {
	LINE_MAX_BYTES = 1024
};

static _Atomic enum log_level threshold = LOG_LEVEL_INFO;
static _Atomic uint64_t already_said[4096];

void log_set_level(enum log_level level)
{
	threshold = level;
}

bool log_shows(enum log_level level)
{
	return level <= threshold;
}

static void emit(enum log_level level, char *text)
{
	static const char *const prefixes[] = { "", "warning: ", "", "debug: " };

	text_make_printable(text);
	fprintf(stderr, "everprof: %s%s\n", prefixes[level], text);
}

void log_message(enum log_level level, const char *format, ...)
{
	char text[LINE_MAX_BYTES];
	va_list arguments;

	if (!log_shows(level))
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	emit(level, text);
}

void log_warning_once(const char *format, ...)
{
	char text[LINE_MAX_BYTES];
	va_list arguments;

	if (!log_shows(LOG_LEVEL_WARNING))
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	uint64_t hash = hash_bytes(text, strlen(text));
	if (atomic_exchange(&already_said[hash % COUNT_OF(already_said)], hash) != hash)
		emit(LOG_LEVEL_WARNING, text);
}
