#include "base/workers.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/thread.h"

enum {
	MAX_THREADS = 64, /* hung ones included */
	MAX_QUEUED = 4096,
};

struct job_list {
	struct job *first, *last;
	size_t count;
};

struct worker {
	struct workers *pool;
	pthread_t thread;
	enum {
		WORKER_UNUSED,
		WORKER_ACTIVE,
		WORKER_ABANDONED
	} state;
	int64_t busy_since_ns; /* 0 while idle */
	void *tag;
};

/* The pool lives until its owner and every abandoned worker have let go of it. */
struct workers {
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	struct job_list queued, finished;
	struct worker threads[MAX_THREADS];
	unsigned wanted, active, busy, references;
	int64_t job_deadline_ns;
	const char *name;
	int event_fd;
	bool stopping;
};

static void list_append(struct job_list *list, struct job *job)
{
	job->next = NULL;
	*(list->count++ ? &list->last->next : &list->first) = job;
	list->last = job;
}

static struct job *list_pop(struct job_list *list)
{
	struct job *job = list->first;

	if (job) {
		list->first = job->next;
		list->count--;
	}
	return job;
}

static void list_free(struct job_list *list)
{
	for (struct job *job; (job = list_pop(list));)
		job->free(job);
}

static void unlock_and_unref(struct workers *pool)
{
	bool last = --pool->references == 0;

	pthread_mutex_unlock(&pool->lock);
	if (last) {
		close(pool->event_fd);
		free(pool);
	}
}

/* Called with the lock, which it gives up while the job runs. */
static void run_job(struct worker *self, struct job *job)
{
	struct workers *pool = self->pool;

	self->busy_since_ns = monotonic_ns();
	self->tag = job->tag;
	pool->busy++;
	pthread_mutex_unlock(&pool->lock);
	job->run(job);
	pthread_mutex_lock(&pool->lock);

	if (job->tag && self->state == WORKER_ACTIVE && !pool->stopping) {
		list_append(&pool->finished, job);
		if (pool->finished.count == 1)
			eventfd_write(pool->event_fd, 1);
	} else {
		pthread_mutex_unlock(&pool->lock);
		job->free(job);
		pthread_mutex_lock(&pool->lock);
	}
	self->busy_since_ns = 0;
	if (self->state == WORKER_ACTIVE)
		pool->busy--;
}

static void *work(void *argument)
{
	struct worker *self = argument;
	struct workers *pool = self->pool;

	pthread_mutex_lock(&pool->lock);
	while (self->state == WORKER_ACTIVE && !pool->stopping) {
		struct job *job = list_pop(&pool->queued);

		if (job)
			run_job(self, job);
		else
			pthread_cond_wait(&pool->has_work, &pool->lock);
	}
	if (self->state == WORKER_ABANDONED)
		self->state = WORKER_UNUSED;
	unlock_and_unref(pool);
	return NULL;
}

static void start_worker_if_needed(struct workers *pool)
{
	if (pool->active >= pool->wanted || pool->queued.count <= pool->active - pool->busy)
		return;
	for (struct worker *worker = pool->threads; worker < pool->threads + MAX_THREADS; worker++) {
		if (worker->state != WORKER_UNUSED)
			continue;
		*worker = (struct worker){ .pool = pool };
		if (thread_start(pool->name, work, worker, &worker->thread) == 0) {
			worker->state = WORKER_ACTIVE;
			pool->active++;
			pool->references++;
		}
		return;
	}
}

struct workers *workers_new(const char *name, unsigned thread_count, int64_t job_deadline_ns)
{
	scoped(free) struct workers *pool = malloc(sizeof(*pool));

	if (!pool)
		return NULL;
	*pool = (struct workers){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.has_work = PTHREAD_COND_INITIALIZER,
		.wanted = thread_count,
		.references = 1,
		.job_deadline_ns = job_deadline_ns,
		.name = name,
		.event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	return pool->event_fd < 0 ? NULL : take(pool);
}

/* Called with the lock, which it gives up while it waits. */
static void join_or_abandon(struct workers *pool, struct worker *worker)
{
	int64_t deadline_ns = (worker->busy_since_ns ?: monotonic_ns()) + pool->job_deadline_ns;

	pthread_mutex_unlock(&pool->lock);
	thread_join_or_detach(worker->thread, deadline_ns);
	pthread_mutex_lock(&pool->lock);
}

void workers_free(struct workers *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->stopping = true;
	pthread_cond_broadcast(&pool->has_work);
	for (struct worker *worker = pool->threads; worker < pool->threads + MAX_THREADS; worker++)
		if (worker->state == WORKER_ACTIVE)
			join_or_abandon(pool, worker);
	list_free(&pool->queued);
	list_free(&pool->finished);
	unlock_and_unref(pool);
}

int workers_submit(struct workers *pool, struct job *job)
{
	pthread_mutex_lock(&pool->lock);
	bool accepted = pool->queued.count < MAX_QUEUED;
	if (accepted) {
		list_append(&pool->queued, job);
		start_worker_if_needed(pool);
	}
	pthread_mutex_unlock(&pool->lock);

	if (!accepted) {
		job->free(job);
		return -EBUSY;
	}
	pthread_cond_signal(&pool->has_work);
	return 0;
}

/* Abandons overdue workers up to the first whose job has a tag, and returns that tag. */
static void *abandon_overdue(struct workers *pool)
{
	int64_t overdue_ns = pool->busy ? monotonic_ns() - pool->job_deadline_ns : 0;

	for (struct worker *worker = pool->threads; pool->busy && worker < pool->threads + MAX_THREADS;
	     worker++) {
		if (worker->state != WORKER_ACTIVE || !worker->busy_since_ns ||
		    worker->busy_since_ns > overdue_ns)
			continue;
		worker->state = WORKER_ABANDONED;
		pthread_detach(worker->thread);
		pool->active--;
		pool->busy--;
		start_worker_if_needed(pool);
		if (worker->tag)
			return worker->tag;
	}
	return NULL;
}

/* With no worker left and none to be had, queued jobs would wait for ever. */
static void *give_up_stranded(struct workers *pool)
{
	void *tag = NULL;

	start_worker_if_needed(pool);
	for (struct job *job; !tag && !pool->active && (job = list_pop(&pool->queued));) {
		tag = job->tag;
		job->free(job);
	}
	return tag;
}

bool workers_collect(struct workers *pool, struct job_outcome *ret)
{
	eventfd_t ignored;

	pthread_mutex_lock(&pool->lock);
	struct job *job = list_pop(&pool->finished);
	if (job && !pool->finished.count)
		eventfd_read(pool->event_fd, &ignored);

	void *tag = job ? job->tag : abandon_overdue(pool);
	if (!tag)
		tag = give_up_stranded(pool);
	pthread_mutex_unlock(&pool->lock);

	*ret = (struct job_outcome){ tag, job };
	return tag != NULL;
}

int workers_fd(const struct workers *pool)
{
	return pool->event_fd;
}

struct close_job {
	struct job job;
	int fd;
};

static void close_job_run(struct job *job)
{
	close_fd(&((struct close_job *)job)->fd);
}

static void close_job_free(struct job *job)
{
	close_job_run(job);
	free(job);
}

void workers_close_fd(struct workers *pool, int *fd)
{
	struct close_job *job = *fd >= 0 ? malloc(sizeof(*job)) : NULL;

	if (!job) {
		close_fd(fd);
		return;
	}
	*job = (struct close_job){ { .run = close_job_run, .free = close_job_free }, take_fd(fd) };
	(void)workers_submit(pool, &job->job);
}
