#pragma once

#include <pthread.h>

/* Starts a named thread with all signals blocked, so that they reach the main thread. */
int thread_start(const char *name, void *(*run)(void *argument), void *argument, pthread_t *ret);
