#include "symbol/file_reading.h"

#include "base/arith.h"
#include "base/clock.h"
#include "base/log.h"
#include "symbol/reply.h"

#define FIRST_PARDON_AFTER_NS (5 * MINUTE_NS)

enum {
	MAX_PARDON_DOUBLINGS = 8
};

bool file_standing_may_recover(const struct file_standing *standing)
{
	return standing->trust != TRUSTED_FOR_LINES && standing->failure == -ETIMEDOUT;
}

void file_standing_review(struct file_standing *standing, int64_t now_ns)
{
	int64_t pause_ns = FIRST_PARDON_AFTER_NS
	                   << min(standing->pardon_count, (unsigned)MAX_PARDON_DOUBLINGS);

	if (file_standing_may_recover(standing) && now_ns - standing->lowered_ns >= pause_ns)
		*standing = (struct file_standing){ .pardon_count = standing->pardon_count + 1 };
}

static int ask(struct child_link *child, struct errand *errand, const struct debug_files *files,
               enum question_kind kind, size_t first, size_t count)
{
	scoped_value(buffer_done) struct buffer message = { 0 };
	int fds[QUESTION_FILE_COUNT] = { errand->fd, files->debug_fd, files->shared_fd };
	struct question question = { errand->reply->file_id,
		                     errand->base,
		                     { errand->stamp, files->debug_stamp, files->shared_stamp },
		                     count,
		                     kind };
	uint64_t addresses[QUESTION_MAX_ADDRESSES];

	for (size_t i = 0; i < count; i++)
		addresses[i] = errand->reply->answers[first + i].address;

	if (errand->query) {
		question.query = errand->query;
		question.address_count = errand->patterns.size / sizeof(*addresses);
		memcpy(addresses, errand->patterns.bytes, errand->patterns.size);
	}

	int r = child_link_ask(child, question, fds, addresses, &message);
	if (r == 0 && errand->query)
		r = reply_decode_functions(errand->reply, cursor_over(message.bytes, message.size));
	else if (r == 0)
		r = reply_decode(errand->reply, first, count, cursor_over(message.bytes, message.size));
	if (r < 0)
		child_link_stop(child);
	return r;
}

static void ask_in_parts(struct child_link *child, struct errand *errand, const struct debug_files *files,
                         struct file_standing *standing)
{
	struct symbol_reply *reply = errand->reply;
	size_t done = 0;
	struct error err;

	while (standing->trust != TRUSTED_FOR_NOTHING) {
		size_t count = min(reply->answer_count - done, (size_t)QUESTION_MAX_ADDRESSES);
		int r = child_link_start(child, &err);
		bool is_fresh = child->reply_count == 0;

		if (r < 0) {
			if (r != -ECANCELED)
				log_warning_once("%s; functions will have no names", err.message);
			reply->provisional = true;
			return;
		}
		r = ask(child, errand, files,
		        standing->trust == TRUSTED_FOR_LINES ? QUESTION_LINES : QUESTION_SYMBOLS, done,
		        count);
		done += r == 0 ? count : 0;
		if (r == -ECANCELED || (r == 0 && done == reply->answer_count))
			return;
		/* Unless the child was fresh, earlier files may be to blame: this one gets a child to itself.
		 */
		if (r < 0 && (is_fresh || r == -ETIMEDOUT))
			*standing = (struct file_standing){ standing->trust + 1, r, monotonic_ns(),
				                            standing->pardon_count };
	}
}

static void explain(const struct file_standing *standing, struct symbol_reply *reply)
{
	const char *what = standing->trust == TRUSTED_FOR_SYMBOLS ? "its debug data" : "its symbol table";
	const char *cause = "is damaged";
	char problem[128];

	if (standing->failure == -ENOMEM)
		cause = "needs more memory than --symbol-memory allows";
	else if (standing->failure == -ETIMEDOUT)
		cause = "takes too long to read";
	snprintf(problem, sizeof(problem), "%s %s", what, cause);
	reply->problem = NULL;
	reply_set_problem(reply, problem);
}

void file_reading_run(struct child_link *child, struct errand *errand, const struct debug_files *files,
                      struct file_standing *standing)
{
	ask_in_parts(child, errand, files, standing);
	if (standing->trust != TRUSTED_FOR_LINES)
		explain(standing, errand->reply);
}
