/* The symbolizer against a child that fails in whichever way the file's ID says. */
#include "unit.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "symbol/file_reading.h"
#include "symbol/protocol.h"
#include "symbol/symbolizer.h"

enum fault {
	NO_FAULT,
	CRASHES_ON_LINES,
	ALWAYS_CRASHES,
	NO_MEMORY_FOR_LINES,
	NO_MEMORY_BESIDE_OTHERS,
	SENDS_TOO_FEW_ANSWERS,
	CLAIMS_HUGE_REPLY,
	SENDS_ESCAPE_CODES,
	NEVER_ANSWERS,
};

static void send_reply(const struct question *question)
{
	scoped_value(buffer_done) struct buffer reply = { 0 };
	const char *name = question->file_id == SENDS_ESCAPE_CODES ? "\033[2J\xff" : "work";
	uint32_t count = question->address_count - (question->file_id == SENDS_TOO_FEW_ANSWERS);

	buffer_append_uleb128(&reply,
	                      question->kind == QUESTION_LINES ? SYMBOL_DETAIL_LINES : SYMBOL_DETAIL_SYMBOLS);
	buffer_append(&reply, "", 1);
	for (uint32_t i = 0; i < count; i++) {
		buffer_append(&reply, "\1", 2);
		buffer_append(&reply, name, strlen(name) + 1);
		buffer_append(&reply, "\0\0\0", 4);
	}

	uint32_t size = question->file_id == CLAIMS_HUGE_REPLY ? UINT32_MAX : reply.size;
	(void)write_all(STDIN_FILENO, &size, sizeof(size));
	(void)write_all(STDIN_FILENO, reply.bytes, reply.size);
}

static void play_child(void)
{
	uint64_t addresses[QUESTION_MAX_ADDRESSES];
	struct question question;

	(void)write_all(STDIN_FILENO, &(char){ CHILD_READY }, 1);
	for (int served = 0; recv(STDIN_FILENO, &question, sizeof(question), MSG_WAITALL) > 0; served++) {
		bool lines = question.kind == QUESTION_LINES;

		if (question.kind == QUESTION_FORGET)
			continue;
		recv(STDIN_FILENO, addresses, question.address_count * sizeof(*addresses), MSG_WAITALL);
		if (question.file_id == ALWAYS_CRASHES || (question.file_id == CRASHES_ON_LINES && lines))
			raise(SIGKILL);
		if ((question.file_id == NO_MEMORY_FOR_LINES && lines) ||
		    (question.file_id == NO_MEMORY_BESIDE_OTHERS && served))
			_exit(CHILD_EXIT_NO_MEMORY);
		if (question.file_id != NEVER_ANSWERS)
			send_reply(&question);
	}
	_exit(0);
}

static struct symbolizer *start(void)
{
	struct symbolizer *symbolizer = NULL;

	assert_int_equal(symbolizer_new(&(struct symbolizer_options){ 0 }, &symbolizer, NULL), 0);
	return symbolizer;
}

static int ask(struct symbolizer *symbolizer, enum fault fault, size_t count)
{
	static const uint64_t addresses[3 * QUESTION_MAX_ADDRESSES];
	scoped(close) int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

	return symbolizer_ask(symbolizer,
	                      &(struct symbol_request){ fault, fd, -1, 0, "/app", "", addresses, count });
}

static struct symbol_reply *await(struct symbolizer *symbolizer)
{
	assert_int_equal(poll(&(struct pollfd){ symbolizer_fd(symbolizer), POLLIN }, 1, 60000), 1);
	return symbolizer_collect(symbolizer);
}

static void expect(struct symbolizer *symbolizer, enum fault fault, enum symbol_detail detail,
                   const char *problem)
{
	assert_int_equal(ask(symbolizer, fault, 2500), 0);

	scoped(symbol_reply_free) struct symbol_reply *reply = await(symbolizer);
	assert_int_equal(reply->file_id, fault);
	assert_int_equal(reply->detail, detail);
	assert_true(problem ? reply->problem && strstr(reply->problem, problem) : !reply->problem);
	assert_int_equal(reply->answer_count, 2500);
	for (size_t i = 0; i < reply->answer_count; i++)
		assert_int_equal(reply->answers[i].line_count, detail != SYMBOL_DETAIL_NONE);
}

static void test_only_the_guilty_file_falls_back(void **state)
{
	scoped(symbolizer_free) struct symbolizer *symbolizer = start();

	for (int round = 0; round < 2; round++) {
		expect(symbolizer, CRASHES_ON_LINES, SYMBOL_DETAIL_SYMBOLS, "debug data is damaged");
		expect(symbolizer, ALWAYS_CRASHES, SYMBOL_DETAIL_NONE, "symbol table is damaged");
		expect(symbolizer, NO_MEMORY_FOR_LINES, SYMBOL_DETAIL_SYMBOLS, "--symbol-memory");
		expect(symbolizer, NO_FAULT, SYMBOL_DETAIL_LINES, NULL);
		expect(symbolizer, NO_MEMORY_BESIDE_OTHERS, SYMBOL_DETAIL_LINES, NULL);
	}
}

static void test_replies_are_not_trusted(void **state)
{
	scoped(symbolizer_free) struct symbolizer *symbolizer = start();

	expect(symbolizer, SENDS_TOO_FEW_ANSWERS, SYMBOL_DETAIL_NONE, "damaged");
	expect(symbolizer, CLAIMS_HUGE_REPLY, SYMBOL_DETAIL_NONE, "damaged");
	assert_int_equal(ask(symbolizer, SENDS_ESCAPE_CODES, 1), 0);

	scoped(symbol_reply_free) struct symbol_reply *reply = await(symbolizer);
	assert_string_equal(reply->answers[0].lines[0].name, "?[2J?");
}

static void test_slowness_is_forgiven_ever_later(void **state)
{
	struct file_standing damaged = { TRUSTED_FOR_SYMBOLS, -EPIPE }, slow = { 0 };

	for (int64_t pause_ns = 5 * MINUTE_NS; pause_ns <= 20 * MINUTE_NS; pause_ns *= 2) {
		slow = (struct file_standing){ TRUSTED_FOR_NOTHING, -ETIMEDOUT, 0, slow.pardon_count };
		file_standing_review(&slow, pause_ns - 1);
		assert_int_equal(slow.trust, TRUSTED_FOR_NOTHING);
		file_standing_review(&slow, pause_ns);
		assert_int_equal(slow.trust, TRUSTED_FOR_LINES);
	}
	file_standing_review(&damaged, INT64_MAX);
	assert_int_equal(damaged.trust, TRUSTED_FOR_SYMBOLS);
}

static int descriptor_count(void)
{
	DIR *dir = opendir("/proc/self/fd");
	int count = 0;

	while (dir && readdir(dir))
		count++;
	if (dir)
		closedir(dir);
	return count;
}

static void test_each_accepted_request_gets_one_reply(void **state)
{
	scoped(symbolizer_free) struct symbolizer *symbolizer = start();
	int accepted = 0, r;

	while ((r = ask(symbolizer, accepted % 2 ? NO_FAULT : ALWAYS_CRASHES, 1)) == 0)
		accepted++;
	assert_int_equal(r, -ENOBUFS);
	symbolizer_forget(symbolizer, NO_FAULT);
	while (accepted--)
		symbol_reply_free(await(symbolizer));
	assert_null(symbolizer_collect(symbolizer));
	expect(symbolizer, NO_FAULT, SYMBOL_DETAIL_LINES, NULL);
}

static void test_freeing_with_requests_under_way(void **state)
{
	int before = descriptor_count();
	struct symbolizer *symbolizer = start();

	expect(symbolizer, NO_FAULT, SYMBOL_DETAIL_LINES, NULL);
	for (int i = 0; i < 20; i++)
		assert_int_equal(ask(symbolizer, NEVER_ANSWERS, 1), 0);
	assert_int_equal(poll(&(struct pollfd){ symbolizer_fd(symbolizer), POLLIN }, 1, 50), 0);
	symbolizer_free(symbolizer);
	assert_int_equal(descriptor_count(), before);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_the_guilty_file_falls_back),
		cmocka_unit_test(test_replies_are_not_trusted),
		cmocka_unit_test(test_slowness_is_forgiven_ever_later),
		cmocka_unit_test(test_each_accepted_request_gets_one_reply),
		cmocka_unit_test(test_freeing_with_requests_under_way),
	};

	if (argc > 1 && text_equal(argv[1], SYMBOL_CHILD_COMMAND))
		play_child();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
