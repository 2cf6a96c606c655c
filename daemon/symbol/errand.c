#include "symbol/errand.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "symbol/reply.h"

static void search_job_run(struct job *job)
{
	struct search_job *self = (struct search_job *)job;

	debug_search_run(&self->search, &self->files);
	close_fd(&self->search.root_fd);
}

static void search_job_free(struct job *job)
{
	struct search_job *self = (struct search_job *)job;

	close_fd(&self->search.fd);
	close_fd(&self->search.root_fd);
	close_fd(&self->files.debug_fd);
	close_fd(&self->files.shared_fd);
	free(self);
}

void search_job_dismiss(struct search_job *job, struct workers *workers)
{
	workers_close_fd(workers, &job->search.fd);
	workers_close_fd(workers, &job->search.root_fd);
	workers_close_fd(workers, &job->files.debug_fd);
	workers_close_fd(workers, &job->files.shared_fd);
	free(job);
}

static size_t list_size(const char *list)
{
	const char *end = list;

	while (*end)
		end += strlen(end) + 1;
	return end - list + 1;
}

static const char *append(char **end, const char *bytes, size_t size)
{
	*end = mempcpy(*end, bytes, size);
	return *end - size;
}

static struct search_job *search_job_new(const struct symbol_request *request, const char *debug_dirs,
                                         const char *cache_dir)
{
	size_t path_size = strlen(request->path) + 1, id_size = strlen(request->build_id) + 1;
	size_t dirs_size = list_size(debug_dirs), cache_size = strlen(cache_dir) + 1;
	struct search_job *job = malloc(sizeof(*job) + path_size + id_size + dirs_size + cache_size);

	if (!job)
		return NULL;
	*job = (struct search_job){
		.job = { .run = search_job_run, .free = search_job_free },
		.search = { .fd = -1, .root_fd = -1, .base = request->base },
		.files = { .debug_fd = -1, .shared_fd = -1 },
	};

	char *end = job->texts;
	job->search.path = append(&end, request->path, path_size);
	job->search.build_id = append(&end, request->build_id, id_size);
	job->search.debug_dirs = append(&end, debug_dirs, dirs_size);
	job->search.cache_dir = append(&end, cache_dir, cache_size);
	return job;
}

static int duplicate(int fd, int *ret)
{
	if (fd < 0)
		return 0;
	*ret = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (*ret < 0)
		return errno == EMFILE ? -ENOBUFS : negative_errno();
	return 0;
}

int errand_new(const struct symbol_request *request, const char *debug_dirs, const char *cache_dir,
               struct errand **ret)
{
	const char *path = request->path ?: "";
	scoped(errand_free) struct errand *errand = calloc(1, sizeof(*errand) + strlen(path) + 1);

	if (!errand)
		return -ENOMEM;
	memcpy(errand->path, path, strlen(path) + 1);
	errand->asked_ns = monotonic_ns();
	errand->reply = reply_new(request->file_id, request->addresses, request->address_count);
	if (!errand->reply)
		return -ENOMEM;

	if (request->file_id != SYMBOL_FILE_KERNEL) {
		errand->job = search_job_new(request, debug_dirs, cache_dir);
		if (!errand->job)
			return -ENOMEM;

		/* The root goes first: should the file then fail, closing a directory cannot hang. */
		int r = duplicate(request->root_fd, &errand->job->search.root_fd)
		                ?: duplicate(request->fd, &errand->job->search.fd);
		if (r < 0)
			return r;
	}
	*ret = take(errand);
	return 0;
}

void errand_free(struct errand *errand)
{
	if (!errand)
		return;
	if (errand->job)
		search_job_free(&errand->job->job);
	symbol_reply_free(errand->reply);
	free(errand);
}
