#include "base/thread.h"

#include <signal.h>

#include "base/clock.h"

int thread_start(const char *name, void *(*run)(void *argument), void *argument, pthread_t *ret)
{
	sigset_t all, previous;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	int r = -pthread_create(ret, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	if (r == 0)
		pthread_setname_np(*ret, name);
	return r;
}

void thread_join_or_detach(pthread_t thread, int64_t deadline_ns)
{
	struct timespec deadline = { deadline_ns / SECOND_NS, deadline_ns % SECOND_NS };

	if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) != 0)
		pthread_detach(thread);
}
