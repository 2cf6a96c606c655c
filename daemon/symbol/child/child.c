#include "symbol/child/child.h"

#include <malloc.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/arith.h"
#include "base/buffer.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"
#include "symbol/child/confine.h"
#include "symbol/child/demangle.h"
#include "symbol/child/file_cache.h"
#include "symbol/child/must.h"
#include "symbol/elf_file.h"

struct received {
	struct question question;
	int fds[QUESTION_FILE_COUNT];
	uint64_t addresses[QUESTION_MAX_ADDRESSES];
};

static bool receive(struct received *ret)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(ret->fds))];
	} control = { .bytes = { 0 } };
	struct iovec part = { &ret->question, sizeof(ret->question) };
	struct msghdr message = {
		.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control)
	};
	size_t fd_bytes = 0;

	if (TEMP_FAILURE_RETRY(recvmsg(STDIN_FILENO, &message, MSG_WAITALL)) != sizeof(ret->question) ||
	    ret->question.address_count > QUESTION_MAX_ADDRESSES)
		return false;
	for (int i = 0; i < QUESTION_FILE_COUNT; i++) {
		ret->fds[i] = -1;
		if (ret->question.attached & 1U << i && CMSG_LEN(fd_bytes) < control.header.cmsg_len) {
			memcpy(&ret->fds[i], control.bytes + CMSG_LEN(fd_bytes), sizeof(int));
			fd_bytes += sizeof(int);
		}
	}

	ssize_t size = ret->question.address_count * sizeof(*ret->addresses);
	return size == 0 || TEMP_FAILURE_RETRY(recv(STDIN_FILENO, ret->addresses, size, MSG_WAITALL)) == size;
}

static bool send_all(const void *bytes, size_t size)
{
	for (ssize_t sent; size; size -= sent, bytes = (const char *)bytes + sent)
		if ((sent = TEMP_FAILURE_RETRY(send(STDIN_FILENO, bytes, size, MSG_NOSIGNAL))) < 0)
			return false;
	return true;
}

static void encode_text(struct buffer *out, const char *text)
{
	buffer_append(out, text, strnlen(text, SYMBOL_TEXT_MAX_BYTES - 1));
	buffer_append(out, "", 1);
}

static void encode_lines(struct buffer *out, const struct symbol_line *lines, size_t count)
{
	char demangled[SYMBOL_TEXT_MAX_BYTES];

	buffer_append_uleb128(out, count);
	for (const struct symbol_line *line = lines; line < lines + count; line++) {
		const char *name = line->name ?: demangled;

		if (!line->name)
			demangle(line->system_name, demangled);
		encode_text(out, text_equal(name, line->system_name) ? "" : name);
		encode_text(out, line->system_name);
		encode_text(out, line->file);
		buffer_append_uleb128(out, line->line);
		buffer_append_uleb128(out, line->column);
		buffer_append_uleb128(out, line->start_line);
	}
}

static void encode_answer(struct buffer *out, const struct found_lines *found)
{
	size_t start = out->size;

	encode_lines(out, found->lines, found->count);
	/* Only endless chains of endless names fill a reply. What is left has room for empty answers. */
	if (out->size > REPLY_MAX_BYTES - 64 * KIB) {
		buffer_truncate(out, start);
		encode_lines(out, NULL, 0);
	}
}

static void encode_functions(struct buffer *out, struct file_names *names, const struct received *received)
{
	scoped_value(function_search_done) struct function_search search = { 0 };
	const struct question *question = &received->question;

	function_search_init(&search,
	                     cursor_over(received->addresses, question->address_count * sizeof(uint64_t)),
	                     question->query, question->base);
	file_names_search(names, &search);
	function_search_encode(&search, out);
}

/* Returns whether there were any. */
static bool close_changed_files(struct received *received)
{
	bool any = false;

	for (int i = 0; i < QUESTION_FILE_COUNT; i++) {
		if (file_has_changed(received->fds[i], received->question.stamps[i])) {
			close_fd(&received->fds[i]);
			any = true;
		}
	}
	return any;
}

static void compose(struct file_names *names, const struct received *received, struct buffer *head,
                    struct buffer *answers)
{
	scoped_value(found_lines_done) struct found_lines found = { 0 };
	const struct question *question = &received->question;

	buffer_truncate(head, 0);
	buffer_truncate(answers, 0);
	file_names_attach(names, received->fds, question->base,
	                  question->kind == QUESTION_LINES &&
	                          (!question->query || question->query & QUERY_INLINED));
	if (question->query)
		encode_functions(answers, names, received);
	for (size_t i = 0; i < question->address_count && !question->query; i++) {
		file_names_find(names, received->addresses[i], &found);
		encode_answer(answers, &found);
	}
	buffer_append_uleb128(head, file_names_detail(names));
	encode_text(head, file_names_problem(names));
	file_names_detach(names);
	if (head->failed || answers->failed)
		exit_for_memory();
}

static bool answer(struct file_cache *cache, struct received *received)
{
	scoped_value(buffer_done) struct buffer head = { 0 }, answers = { 0 };
	uint64_t file_id = received->question.file_id;

	/* What was read from a file while it was being overwritten may belong to either version. */
	close_changed_files(received);
	compose(file_cache_use(cache, file_id), received, &head, &answers);
	while (close_changed_files(received)) {
		file_cache_forget(cache, file_id);
		compose(file_cache_use(cache, file_id), received, &head, &answers);
	}

	/* Before the reply, so that a close that hangs is blamed on the right file. */
	for (int i = 0; i < QUESTION_FILE_COUNT; i++)
		close_fd(&received->fds[i]);

	uint32_t size = head.size + answers.size;
	return send_all(&size, sizeof(size)) && send_all(head.bytes, head.size) &&
	       send_all(answers.bytes, answers.size);
}

static noreturn void serve(struct file_cache *cache)
{
	struct received received;

	for (bool alive = send_all(&(char){ CHILD_READY }, 1); alive && receive(&received);) {
		if (received.question.kind == QUESTION_FORGET) {
			file_cache_forget(cache, received.question.file_id);
		} else {
			alive = answer(cache, &received);
			file_cache_trim(cache);
		}
	}
	_exit(EXIT_SUCCESS);
}

int symbol_child_main(int argc, char **argv)
{
	struct file_cache cache = { .budget = { .make_room = file_cache_make_room, .context = &cache } };

	if (argc < 2 || parse_number(argv[1], 1, UINT64_MAX, &cache.budget.limit_bytes, NULL) < 0) {
		log_error("'%s' is only for everprof itself to run", argv[0]);
		return EXIT_FAILURE;
	}
	cache.budget.is_thrifty = argc > 2 && text_equal(argv[2], SYMBOL_CHILD_THRIFTY);
	prctl(PR_SET_NAME, "everprof-symbol");
	/* A fixed threshold, so that large blocks always go back to the kernel when they are freed. */
	mallopt(M_MMAP_THRESHOLD, 128 * KIB);
	if (confine(cache.budget.limit_bytes, &cache.budget.statm_fd) < 0)
		_exit(EXIT_FAILURE);
	serve(&cache);
}
