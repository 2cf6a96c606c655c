#include "symbol/file_service.h"

#include <string.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "symbol/downloads.h"
#include "symbol/file_reading.h"
#include "symbol/reply.h"
#include "symbol/search_job.h"

#define DEFAULT_MEMORY_BUDGET (64 * MIB)
#define SEARCH_DEADLINE_NS (2 * SECOND_NS)
#define MAX_WAIT_NS (60 * SECOND_NS)       /* behind other errands */
#define HANG_REMEMBERED_NS (5 * MINUTE_NS) /* each new try may cost a thread */

enum {
	SEARCH_THREADS = 3,
	MAX_SEARCHES = 16, /* queued, running or finished; each holds descriptors */
	FORGOTTEN_WORTH_A_RESTART = 256,
	CHECK_WORKERS_EVERY_MS = 250,
};

struct file_record {
	struct file_standing standing;
	/* A search that hangs is repeated on the binary alone, which tells the two apart. */
	enum {
		NOTHING_HANGS,
		SEARCH_HANGS,
		BINARY_HANGS,
	} hang;
	int64_t hung_ns;
	struct partial_checksum checksum;
	struct errand *searching; /* a file is searched for one errand at a time */
	unsigned errand_count;
	bool warned, forgotten;
};

struct file_service {
	struct buffer debug_dirs;
	struct downloads *downloads; /* or NULL */
	struct workers *workers;
	struct child_link child;
	struct map records;
	struct errand *waiting[SYMBOLIZER_MAX_PENDING]; /* oldest first */
	size_t waiting_count, search_count;
	size_t forgotten_count; /* since the child was last stopped for it */
	int64_t child_used_ns;
};

int file_service_new(const struct symbolizer_options *options, int stop_fd, struct file_service **ret,
                     struct error *err)
{
	struct file_service *service = calloc(1, sizeof(*service));

	if (!service)
		return error_no_memory(err);
	service->child = child_link_of(options->memory_budget_bytes ?: DEFAULT_MEMORY_BUDGET, stop_fd);
	service->child.is_thrifty = options->is_thrifty;
	service->workers = workers_new("everprof-debug", SEARCH_THREADS, SEARCH_DEADLINE_NS);
	for (size_t i = 0; i < options->debug_dir_count; i++)
		if (options->debug_dirs[i][0])
			buffer_append(&service->debug_dirs, options->debug_dirs[i],
			              strlen(options->debug_dirs[i]) + 1);

	int r = service->workers && !service->debug_dirs.failed
	                ? downloads_new(options, stop_fd, &service->downloads, err)
	                : error_no_memory(err);
	if (r < 0)
		file_service_free(service);
	else
		*ret = service;
	return r;
}

void file_service_free(struct file_service *service)
{
	if (!service)
		return;
	child_link_done(&service->child);
	downloads_free(service->downloads);
	workers_free(service->workers);
	for (size_t i = 0; i < service->waiting_count; i++)
		errand_free(service->waiting[i]);
	map_each(slot, &service->records) {
		errand_free(((struct file_record *)slot->value)->searching);
		free(slot->value);
	}
	map_done(&service->records);
	buffer_done(&service->debug_dirs);
	free(service);
}

static struct file_record *record_of(const struct file_service *service, const struct errand *errand)
{
	return map_get(&service->records, errand->reply->file_id);
}

int file_service_begin(struct file_service *service, struct errand *errand)
{
	struct file_record *record = record_of(service, errand);

	if (!record) {
		record = calloc(1, sizeof(*record));
		if (!record || map_put(&service->records, errand->reply->file_id, record) < 0) {
			free(record);
			return -ENOMEM;
		}
	}
	record->errand_count++;
	service->waiting[service->waiting_count++] = errand;
	return 0;
}

/* Once most of its files have gone, a new child gives back what the old one's heap would keep. */
static void forget_in_child(struct file_service *service, uint64_t file_id)
{
	if (++service->forgotten_count < max(service->records.count, (size_t)FORGOTTEN_WORTH_A_RESTART)) {
		child_link_forget(&service->child, file_id);
		return;
	}
	child_link_stop(&service->child);
	service->forgotten_count = 0;
}

void file_service_forget(struct file_service *service, uint64_t file_id)
{
	struct file_record *record = map_get(&service->records, file_id);

	if (!record)
		return;
	record->forgotten = true;
	if (record->errand_count == 0) {
		free(map_remove(&service->records, file_id));
		forget_in_child(service, file_id);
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

	workers_close_fd(service->workers, &errand->root_fd);
	workers_close_fd(service->workers, &errand->fd);
	if (record->hang != NOTHING_HANGS)
		reply_set_problem(reply, record->hang == SEARCH_HANGS
		                                 ? "the search for its debug file does not end"
		                                 : "reading it does not end");
	if (reply->problem && !reply->provisional && !record->warned) {
		log_warning_once("%s: %s; %s", errand->path, reply->problem, consequences[reply->detail]);
		record->warned = true;
	}
	reply->provisional |= record->hang != NOTHING_HANGS || file_standing_may_recover(&record->standing);
	record->errand_count--;
	if (record->forgotten)
		file_service_forget(service, reply->file_id);
	return errand;
}

/* Returns the errand if it needs no search, or cannot have one. */
static struct errand *start_search(struct file_service *service, struct errand *errand)
{
	struct file_record *record = record_of(service, errand);

	if (monotonic_ns() - record->hung_ns > HANG_REMEMBERED_NS)
		record->hang = NOTHING_HANGS;
	file_standing_review(&record->standing, monotonic_ns());
	if (record->standing.trust == TRUSTED_FOR_NOTHING)
		file_reading_run(&service->child, errand, NULL, &record->standing);
	if (record->standing.trust == TRUSTED_FOR_NOTHING || record->hang == BINARY_HANGS)
		return finish(service, errand);

	struct search_job *job = search_job_new(errand, &service->debug_dirs,
	                                        service->downloads ? downloads_dir(service->downloads) : "");
	if (job) {
		job->search.binary_only = record->hang == SEARCH_HANGS;
		job->files.checksum = record->checksum;
	}
	if (!job || workers_submit(service->workers, &job->job) < 0) {
		errand->reply->provisional = true;
		return finish(service, errand);
	}
	record->searching = errand;
	service->search_count++;
	return NULL;
}

static struct errand *start_searches(struct file_service *service)
{
	for (size_t i = 0; i < service->waiting_count && service->search_count < MAX_SEARCHES;) {
		struct errand **slot = &service->waiting[i], *errand = *slot;

		if (record_of(service, errand)->searching) {
			i++;
			continue;
		}
		memmove(slot, slot + 1, (--service->waiting_count - i) * sizeof(*slot));
		if (start_search(service, errand))
			return errand;
	}
	return NULL;
}

static bool lacks_names(const struct symbol_reply *reply)
{
	for (size_t i = 0; i < reply->answer_count; i++)
		if (!reply->answers[i].line_count)
			return true;
	return false;
}

static void note_what_is_missing(struct file_service *service, struct errand *errand,
                                 const struct debug_files *files)
{
	char problem[sizeof(files->mismatched) + 64];

	/* A file that is out of reach comes back with the next process that maps it. */
	errand->reply->provisional |= files->is_unfinished || (errand->fd < 0 && lacks_names(errand->reply));
	if (service->downloads && files->missing.hex[0])
		errand->reply->provisional |=
			downloads_want(service->downloads, &files->missing, errand->asked_ns);
	if (files->mismatched[0]) {
		snprintf(problem, sizeof(problem), "the debug file %s is damaged or belongs to another build",
		         files->mismatched);
		reply_set_problem(errand->reply, problem);
	}
}

/* Returns the errand unless it needs another search. */
static struct errand *after_search(struct file_service *service, struct errand *errand,
                                   struct search_job *job)
{
	struct file_record *record = record_of(service, errand);

	record->searching = NULL;
	service->search_count--;
	if (!job) {
		record->hang++;
		record->hung_ns = monotonic_ns();
		return start_search(service, errand);
	}
	if (job->files.binary_has_changed)
		workers_close_fd(service->workers, &errand->fd);
	if (monotonic_ns() - errand->asked_ns > MAX_WAIT_NS)
		errand->reply->provisional = true;
	else
		file_reading_run(&service->child, errand, &job->files, &record->standing);
	service->child_used_ns = monotonic_ns();
	record->checksum = job->files.checksum;
	note_what_is_missing(service, errand, &job->files);
	search_job_dismiss(job, service->workers);
	return finish(service, errand);
}

static int64_t child_expiry_ns(const struct file_service *service)
{
	return service->child_used_ns + CHILD_KEEP_SECONDS * SECOND_NS;
}

struct errand *file_service_answer(struct file_service *service)
{
	struct errand *errand = start_searches(service);

	for (struct job_outcome outcome; !errand && workers_collect(service->workers, &outcome);)
		errand = after_search(service, outcome.tag, (struct search_job *)outcome.job);
	if (monotonic_ns() >= child_expiry_ns(service))
		child_link_stop(&service->child);
	return errand;
}

int file_service_fd(const struct file_service *service)
{
	return workers_fd(service->workers);
}

int file_service_timeout_ms(const struct file_service *service)
{
	if (service->search_count)
		return CHECK_WORKERS_EVERY_MS;
	return service->child.pid ? milliseconds_until(child_expiry_ns(service)) : -1;
}
