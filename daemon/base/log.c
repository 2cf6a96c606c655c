#include "base/log.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/json_writer.h"
#include "base/scope.h"
#include "base/text.h"

enum {
	LINE_MAX_BYTES = 1024,
	SAID_SETS = 512,
	SAID_PER_SET = 8,
	MOST_CAUSES = 128,
	READER_WAIT_MS = 100,
};

static const struct {
	const char *name, *prefix, *journal_priority;
} levels[LOG_LEVEL_COUNT] = {
	[LOG_LEVEL_ERROR] = { "error", "", "<3>" },
	[LOG_LEVEL_WARNING] = { "warning", "warning: ", "<4>" },
	[LOG_LEVEL_INFO] = { "info", "", "<6>" },
	[LOG_LEVEL_DEBUG] = { "debug", "debug: ", "<7>" },
};

static _Atomic enum log_level threshold = LOG_LEVEL_INFO;
static _Atomic enum log_format line_format;
static _Atomic uint64_t written[LOG_LEVEL_COUNT];
static _Atomic uint64_t unread; /* lines dropped since the last that was written */
static _Atomic bool never_blocks;
static bool to_journal;

static struct {
	pthread_mutex_t mutex;
	uint64_t said[SAID_SETS][SAID_PER_SET]; /* hashes of texts, the newest first */
	struct cause {
		const char *format;
		int64_t since_ns;
		unsigned lines;
	} causes[MOST_CAUSES];
} memory = { .mutex = PTHREAD_MUTEX_INITIALIZER };

void log_set_level(enum log_level level)
{
	threshold = level;
}

void log_set_format(enum log_format format)
{
	line_format = format;
}

enum log_format log_current_format(void)
{
	return line_format;
}

void log_detect_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	char ours[48];

	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return;
	snprintf(ours, sizeof(ours), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	to_journal = text_equal(stream, ours);
}

void log_never_block(void)
{
	never_blocks = true;
}

bool log_shows(enum log_level level)
{
	return level <= threshold;
}

const char *log_level_name(enum log_level level)
{
	return levels[level].name;
}

uint64_t log_count(enum log_level level)
{
	return written[level];
}

static void append_json(struct buffer *line, enum log_level level, const char *text)
{
	struct json_writer json = { .out = line };
	int64_t now_ns = wall_clock_ns();
	struct tm parts = { 0 };
	char moment[48];

	gmtime_r(&(time_t){ now_ns / SECOND_NS }, &parts);
	size_t length = strftime(moment, sizeof(moment), "%FT%T", &parts);
	snprintf(moment + length, sizeof(moment) - length, ".%03dZ",
	         (int)(now_ns % SECOND_NS / MILLISECOND_NS));

	jw_begin_object(&json);
	jw_string(jw_key(&json, "time"), moment);
	jw_string(jw_key(&json, "level"), levels[level].name);
	jw_string(jw_key(&json, "msg"), text);
	jw_end_object(&json);
}

/* Without memory for JSON, the line goes out as text. */
static void write_line(enum log_level level, char *text)
{
	scoped_value(buffer_done) struct buffer json = { 0 };
	const char *priority = to_journal ? levels[level].journal_priority : "";

	text_make_printable(text);
	if (line_format == LOG_FORMAT_JSON)
		append_json(&json, level, text);
	if (json.size && !json.failed)
		fprintf(stderr, "%s%s\n", priority, buffer_text(&json));
	else
		fprintf(stderr, "%severprof: %s%s\n", priority, levels[level].prefix, text);
	written[level]++;
}

static void emit(enum log_level level, char *text)
{
	char note[96];

	if (never_blocks &&
	    poll(&(struct pollfd){ STDERR_FILENO, POLLOUT }, 1, unread ? 0 : READER_WAIT_MS) == 0) {
		unread++;
		return;
	}

	uint64_t dropped = atomic_exchange(&unread, 0);
	if (dropped) {
		snprintf(note, sizeof(note), "%" PRIu64 " lines were dropped while nothing read this log",
		         dropped);
		write_line(LOG_LEVEL_WARNING, note);
	}
	write_line(level, text);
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

/* Counts one more line for the cause, and returns how many that makes in its present hour. */
static unsigned count_for_cause(const char *format)
{
	for (struct cause *cause = memory.causes; cause < memory.causes + MOST_CAUSES; cause++) {
		if (cause->format && cause->format != format)
			continue;
		if (!cause->format || monotonic_ns() - cause->since_ns > HOUR_NS)
			*cause = (struct cause){ format, monotonic_ns(), 0 };
		return ++cause->lines;
	}
	return 1;
}

/* Which line of its cause the text is, from 1; or 0 if it is not to be said. */
static unsigned admit(const char *format, const char *text)
{
	uint64_t hash = hash_bytes(text, strlen(text));
	uint64_t *set = memory.said[hash % SAID_SETS];

	for (size_t i = 0; i < SAID_PER_SET; i++)
		if (set[i] == hash)
			return 0;

	unsigned line = log_shows(LOG_LEVEL_DEBUG) ? 1 : count_for_cause(format);
	if (line > LOG_LINES_PER_CAUSE)
		return 0;
	memmove(set + 1, set, (SAID_PER_SET - 1) * sizeof(*set));
	set[0] = hash;
	return line;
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

	pthread_mutex_lock(&memory.mutex);
	unsigned line = admit(format, text);
	pthread_mutex_unlock(&memory.mutex);

	if (line == LOG_LINES_PER_CAUSE)
		log_warning("%s (more of this kind are left out for up to an hour; --verbose shows all)",
		            text);
	else if (line)
		emit(LOG_LEVEL_WARNING, text);
}
