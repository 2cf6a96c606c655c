#pragma once

#include <time.h>

#ifndef WORK
#define WORK toil /* the build can give the busy function a name of its own */
#endif

static inline double thread_cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* Uses this much CPU time, nearly all of it in the calling function. */
__attribute__((always_inline)) static inline void burn(double milliseconds)
{
	for (double end = thread_cpu_ms() + milliseconds; thread_cpu_ms() < end;)
		for (volatile int i = 0; i < 50000; i++)
			;
}
