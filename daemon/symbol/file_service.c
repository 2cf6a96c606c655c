#include "symbol/file_service.h"

#include <string.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "symbol/child_link.h"
#include "symbol/reply.h"

#define DEFAULT_MEMORY_BUDGET (64 * MIB)
#define SEARCH_DEADLINE_NS (3 * SECOND_NS)
#define MAX_WAIT_NS (60 * SECOND_NS)      /* behind other errands */
#define UNREADABLE_FOR_NS (5 * MINUTE_NS) /* each new try may cost a thread */

enum {
	SEARCH_THREADS = 3,
	CHECK_WORKERS_EVERY_MS = 500,
};

/* How much is asked of a file. It sinks by one each time that the file brings the child down. */
enum trust {
	TRUST_LINES,
	TRUST_SYMBOLS,
	TRUST_NOTHING,
};

struct file_record {
	enum trust trust;
	int failure; /* what lowered the trust */
	int64_t unreadable_until_ns;
	struct known_checksum checksum;
	unsigned errand_count;
	bool searching, warned, forgotten;
};

struct file_service {
	struct workers *workers;
	struct downloads *downloads;
	struct child_link child;
	struct map records;
	ARRAY(struct errand *) waiting; /* oldest first. A file is searched for one errand at a time. */
	ARRAY(struct errand *) searching;
	int64_t child_used_ns;
};

struct file_service *file_service_new(uint64_t memory_budget_bytes, struct downloads *downloads, int stop_fd)
{
	scoped(free) struct file_service *service = calloc(1, sizeof(*service));

	if (!service)
		return NULL;
	service->downloads = downloads;
	service->child = child_link_of(memory_budget_bytes ?: DEFAULT_MEMORY_BUDGET, stop_fd);
	service->workers = workers_new("debug-search", SEARCH_THREADS, SEARCH_DEADLINE_NS);
	if (!service->workers || array_reserve(&service->waiting, SYMBOLIZER_MAX_PENDING) < 0 ||
	    array_reserve(&service->searching, SYMBOLIZER_MAX_PENDING) < 0) {
		file_service_free(take(service));
		return NULL;
	}
	return take(service);
}

void file_service_free(struct file_service *service)
{
	if (!service)
		return;
	child_link_done(&service->child);
	workers_free(service->workers);
	array_each(errand, &service->waiting)
		errand_free(*errand);
	array_each(errand, &service->searching)
		errand_free(*errand);
	map_each(slot, &service->records)
		free(slot->value);
	array_done(&service->waiting);
	array_done(&service->searching);
	map_done(&service->records);
	free(service);
}

static struct file_record *record_of(const struct file_service *service, const struct errand *errand)
{
	return map_get(&service->records, errand->reply->file_id);
}

void file_service_begin(struct file_service *service, struct errand *errand)
{
	struct file_record *record = record_of(service, errand);

	if (!record) {
		record = calloc(1, sizeof(*record));
		if (record && map_put(&service->records, errand->reply->file_id, record) < 0)
			free(take(record));
	}
	if (record)
		record->errand_count++;
	errand->has_record = record != NULL;
	service->waiting.items[service->waiting.count++] = errand;
}

void file_service_forget(struct file_service *service, uint64_t file_id)
{
	struct file_record *record = map_get(&service->records, file_id);

	if (!record)
		return;
	record->forgotten = true;
	if (record->errand_count == 0) {
		free(map_remove(&service->records, file_id));
		child_link_forget(&service->child, file_id);
	}
}

static int ask_child(struct file_service *service, struct errand *errand, enum trust trust, size_t first,
                     size_t count)
{
	scoped_value(buffer_done) struct buffer message = { 0 };
	const struct search_job *job = errand->job;
	int fds[QUESTION_FILE_COUNT] = { job->search.fd, job->files.debug_fd, job->files.shared_fd };
	struct question question = { errand->reply->file_id, job->search.base, count,
		                     trust == TRUST_LINES ? QUESTION_LINES : QUESTION_SYMBOLS };
	uint64_t addresses[QUESTION_MAX_ADDRESSES];

	for (size_t i = 0; i < count; i++)
		addresses[i] = errand->reply->answers[first + i].address;

	int r = child_link_ask(&service->child, question, fds, addresses, &message)
	                ?: reply_decode(errand->reply, first, count,
	                                cursor_over(message.bytes, message.size));
	if (r < 0)
		child_link_stop(&service->child);
	service->child_used_ns = monotonic_ns();
	return r;
}

static void describe_failure(const struct file_record *record, struct symbol_reply *reply)
{
	const char *what = record->trust == TRUST_SYMBOLS ? "its debug data" : "its symbol table";
	const char *cause = "is damaged";
	char problem[128];

	if (record->failure == -ENOMEM)
		cause = "needs more memory than --symbol-memory allows";
	else if (record->failure == -ETIMEDOUT)
		cause = "takes too long to read";
	snprintf(problem, sizeof(problem), "%s %s", what, cause);
	reply->problem = NULL;
	reply_set_problem(reply, problem);
}

static void answer_from_child(struct file_service *service, struct errand *errand, struct file_record *record)
{
	struct symbol_reply *reply = errand->reply;
	size_t done = 0;
	struct error err;

	do {
		size_t count = min(reply->answer_count - done, (size_t)QUESTION_MAX_ADDRESSES);
		int r = child_link_start(&service->child, &err);
		bool fresh = service->child.reply_count == 0;

		if (r < 0) {
			if (r != -ECANCELED)
				log_warning_once("%s; functions will have no names", err.message);
			reply->provisional = true;
			return;
		}
		r = ask_child(service, errand, record->trust, done, count);
		if (r == -ECANCELED)
			return;
		if (r == 0) {
			done += count;
		} else if (fresh || r == -ETIMEDOUT) {
			/* Otherwise earlier files may be to blame, and this one gets a child to itself. */
			record->trust++;
			record->failure = r;
		}
	} while (record->trust != TRUST_NOTHING && done < reply->answer_count);
}

static void note_search_result(struct file_service *service, struct errand *errand,
                               struct file_record *record)
{
	const struct debug_files *files = &errand->job->files;
	char problem[sizeof(files->mismatched) + 64];

	record->checksum = files->checksum;
	if (service->downloads && files->missing.hex[0] &&
	    downloads_want(service->downloads, &files->missing, errand->asked_ns))
		errand->reply->provisional = true;
	if (files->mismatched[0]) {
		snprintf(problem, sizeof(problem), "the debug file %s is damaged or belongs to another build",
		         files->mismatched);
		reply_set_problem(errand->reply, problem);
	}
}

static struct errand *finish(struct file_service *service, struct errand *errand)
{
	static const char *const consequences[] = {
		[SYMBOL_DETAIL_NONE] = "its functions have no names",
		[SYMBOL_DETAIL_EXPORTS] = "only its exported functions have names",
		[SYMBOL_DETAIL_SYMBOLS] = "its functions have names but no lines",
		[SYMBOL_DETAIL_LINES] = "some of its functions lack lines or names",
	};
	struct file_record *record = record_of(service, errand);
	struct symbol_reply *reply = errand->reply;

	if (errand->job)
		search_job_dismiss(take(errand->job), service->workers);
	if (!errand->has_record)
		return errand;
	if (record->trust != TRUST_LINES)
		describe_failure(record, reply);
	if (reply->problem && !reply->provisional && !record->warned) {
		log_warning_once("%s: %s; %s", errand->path, reply->problem, consequences[reply->detail]);
		record->warned = true;
	}
	record->errand_count--;
	if (record->forgotten)
		file_service_forget(service, reply->file_id);
	return errand;
}

static struct errand *give_up_reading(struct file_service *service, struct errand *errand)
{
	reply_set_problem(errand->reply, "reading it or its debug file does not end");
	return finish(service, errand);
}

static struct errand *after_search(struct file_service *service, struct job_outcome outcome)
{
	struct errand *errand = outcome.tag;
	struct file_record *record = record_of(service, errand);

	array_each(other, &service->searching)
		if (*other == errand)
			*other = service->searching.items[--service->searching.count];
	record->searching = false;
	errand->job = (struct search_job *)outcome.job;
	if (!errand->job) {
		record->unreadable_until_ns = monotonic_ns() + UNREADABLE_FOR_NS;
		return give_up_reading(service, errand);
	}
	if (monotonic_ns() - errand->asked_ns > MAX_WAIT_NS)
		errand->reply->provisional = true;
	else
		answer_from_child(service, errand, record);
	note_search_result(service, errand, record);
	return finish(service, errand);
}

/* Returns the errand if it needs no search, or cannot have one. */
static struct errand *start_search(struct file_service *service, struct errand *errand)
{
	struct file_record *record = record_of(service, errand);

	if (!errand->has_record || record->trust == TRUST_NOTHING)
		return finish(service, errand);
	if (monotonic_ns() < record->unreadable_until_ns)
		return give_up_reading(service, errand);

	errand->job->job.tag = errand;
	errand->job->files.checksum = record->checksum;
	if (workers_submit(service->workers, &take(errand->job)->job) < 0) {
		errand->reply->provisional = true;
		return finish(service, errand);
	}
	record->searching = true;
	service->searching.items[service->searching.count++] = errand;
	return NULL;
}

static struct errand *start_searches(struct file_service *service)
{
	for (size_t i = 0; i < service->waiting.count;) {
		struct errand **slot = &service->waiting.items[i], *errand = *slot;

		if (errand->has_record && record_of(service, errand)->searching) {
			i++;
			continue;
		}
		memmove(slot, slot + 1, (--service->waiting.count - i) * sizeof(*slot));
		if (start_search(service, errand))
			return errand;
	}
	return NULL;
}

static int64_t child_expiry_ns(const struct file_service *service)
{
	return service->child_used_ns + CHILD_KEEP_SECONDS * SECOND_NS;
}

struct errand *file_service_answer(struct file_service *service)
{
	struct errand *errand = start_searches(service);
	struct job_outcome outcome;

	if (errand)
		return errand;
	if (workers_collect(service->workers, &outcome))
		return after_search(service, outcome);
	if (monotonic_ns() >= child_expiry_ns(service))
		child_link_stop(&service->child);
	return NULL;
}

int file_service_fd(const struct file_service *service)
{
	return workers_fd(service->workers);
}

int file_service_timeout_ms(const struct file_service *service)
{
	if (service->searching.count)
		return CHECK_WORKERS_EVERY_MS;
	return service->child.pid ? milliseconds_until(child_expiry_ns(service)) : -1;
}
