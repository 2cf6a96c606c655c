#include "unit.h"

#include <fcntl.h>
#include <string.h>

#include "base/log.h"
#include "base/scope.h"

/* Returns how many lines the warnings of one cause about so many files come to. */
static uint64_t warn_about_files(const char *format, int count)
{
	scoped(close) int saved = dup(STDERR_FILENO), sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
	uint64_t before = log_count(LOG_LEVEL_WARNING);

	dup2(sink, STDERR_FILENO);
	for (int file = 0; file < count; file++)
		log_warning_once(format, file);
	dup2(saved, STDERR_FILENO);
	return log_count(LOG_LEVEL_WARNING) - before;
}

static void one_cause_cannot_flood_the_log_or_silence_another(void **state)
{
	assert_int_equal(warn_about_files("file %d is torn", 10000), LOG_LINES_PER_CAUSE);
	assert_int_equal(warn_about_files("file %d is gone", 3), 3);
	assert_int_equal(warn_about_files("file %d is gone", 3), 0);
}

static void debugging_shows_each_text_once(void **state)
{
	log_set_level(LOG_LEVEL_DEBUG);
	assert_int_equal(warn_about_files("file %d is odd", 200), 200);
	assert_int_equal(warn_about_files("file %d is odd", 200), 0);
}

static void a_full_pipe_loses_lines_and_says_so_afterwards(void **state)
{
	scoped(close) int saved = dup(STDERR_FILENO);
	static char text[1 << 17];
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	fcntl(ends[1], F_SETPIPE_SZ, sizeof(text) / 2);
	dup2(ends[1], STDERR_FILENO);
	log_never_block();
	for (int line = 0; line < 10000; line++)
		log_info("line %d", line);
	ssize_t first = read(ends[0], text, sizeof(text));
	log_info("read again");
	dup2(saved, STDERR_FILENO);
	assert_true(first > 0);

	memset(text, 0, sizeof(text));
	assert_true(read(ends[0], text, sizeof(text) - 1) > 0);
	assert_non_null(
		strstr(text, "lines were dropped while nothing read this log\neverprof: read again\n"));
	close(ends[0]);
	close(ends[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_cause_cannot_flood_the_log_or_silence_another),
		cmocka_unit_test(debugging_shows_each_text_once),
		cmocka_unit_test(a_full_pipe_loses_lines_and_says_so_afterwards),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
