#include "base/queue.h"

#include <pthread.h>
#include <sys/eventfd.h>

struct queue {
	pthread_mutex_t lock;
	int event_fd;
	size_t capacity, head, count;
	void *messages[];
};

struct queue *queue_new(size_t capacity)
{
	scoped(free) struct queue *queue = malloc(sizeof(*queue) + capacity * sizeof(void *));

	if (!queue)
		return NULL;
	*queue = (struct queue){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.capacity = capacity,
	};
	return queue->event_fd < 0 ? NULL : take(queue);
}

void queue_free(struct queue *queue)
{
	if (!queue)
		return;
	close(queue->event_fd);
	free(queue);
}

int queue_push(struct queue *queue, void *message)
{
	int r = -ENOBUFS;

	pthread_mutex_lock(&queue->lock);
	if (queue->count < queue->capacity) {
		queue->messages[(queue->head + queue->count) % queue->capacity] = message;
		if (++queue->count == 1)
			eventfd_write(queue->event_fd, 1);
		r = 0;
	}
	pthread_mutex_unlock(&queue->lock);
	return r;
}

void *queue_pop(struct queue *queue)
{
	void *message = NULL;
	eventfd_t ignored;

	pthread_mutex_lock(&queue->lock);
	if (queue->count) {
		message = queue->messages[queue->head];
		queue->head = (queue->head + 1) % queue->capacity;
		if (--queue->count == 0)
			eventfd_read(queue->event_fd, &ignored);
	}
	pthread_mutex_unlock(&queue->lock);
	return message;
}

int queue_fd(const struct queue *queue)
{
	return queue->event_fd;
}
