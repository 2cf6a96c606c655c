#include "symbol/search_job.h"

#include <fcntl.h>
#include <string.h>

#include "base/descriptors.h"

static void close_inputs(struct search_job *job)
{
	close_fd(&job->search.root_fd);
	close_fd(&job->search.fd);
}

static void search_job_run(struct job *job)
{
	struct search_job *self = (struct search_job *)job;
	unsigned shortages = descriptor_shortages();

	debug_search_run(&self->search, &self->files);
	self->files.is_unfinished |= descriptor_shortages() != shortages;
	close_inputs(self);
}

static void search_job_free(struct job *job)
{
	struct search_job *self = (struct search_job *)job;

	close_inputs(self);
	close_fd(&self->files.debug_fd);
	close_fd(&self->files.shared_fd);
	free(self);
}

void search_job_dismiss(struct search_job *job, struct workers *workers)
{
	workers_close_fd(workers, &job->files.debug_fd);
	workers_close_fd(workers, &job->files.shared_fd);
	free(job);
}

static const char *append(char **end, const char *bytes, size_t size)
{
	*end = mempcpy(*end, bytes, size);
	return *end - size;
}

struct search_job *search_job_new(struct errand *errand, const struct buffer *debug_dirs,
                                  const char *cache_dir)
{
	size_t path_size = strlen(errand->path) + 1, dirs_size = debug_dirs->size + 1;
	size_t cache_size = strlen(cache_dir) + 1;
	scoped(free) struct search_job *job = malloc(sizeof(*job) + path_size + dirs_size + cache_size);
	int fd = job && errand->fd >= 0 ? fcntl(errand->fd, F_DUPFD_CLOEXEC, 0) : -1;

	if (!job || (errand->fd >= 0 && fd < 0))
		return NULL;
	*job = (struct search_job){
		.job = { search_job_run, search_job_free, errand },
		.search = { fd, take_fd(&errand->root_fd), errand->stamp, errand->base, errand->build_id },
		.files = { .debug_fd = -1, .shared_fd = -1 },
	};

	char *end = job->texts;
	job->search.path = append(&end, errand->path, path_size);
	job->search.debug_dirs = append(&end, buffer_text(debug_dirs), dirs_size);
	job->search.cache_dir = append(&end, cache_dir, cache_size);
	return take(job);
}
