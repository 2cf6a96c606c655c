/* A bounded queue that passes owned messages between threads, and can be waited for with poll(). */
#pragma once

#include <stddef.h>

#include "base/scope.h"

struct queue;

/* Returns NULL when out of memory or descriptors. */
struct queue *queue_new(size_t capacity);

/* Messages still inside are not freed: pop them first. */
void queue_free(struct queue *queue);
DEFINE_SCOPED(struct queue *, queue_free)

/* Never waits. Returns 0, or -ENOBUFS when the queue is full and the message stays the caller's. */
int queue_push(struct queue *queue, void *message);

/* Never waits. Returns NULL when the queue is empty. */
void *queue_pop(struct queue *queue);

/* Readable exactly while the queue holds a message. */
int queue_fd(const struct queue *queue);
