#pragma once

#include <pthread.h>
#include <stdint.h>

/* Starts a named thread with all signals blocked, so that they reach the main thread. */
int thread_start(const char *name, void *(*run)(void *argument), void *argument, pthread_t *ret);

/* Waits for its end until that time on the monotonic clock. */
void thread_join_or_detach(pthread_t thread, int64_t deadline_ns);
