/* What the programs in this folder share. */
#pragma once

#include <time.h>

/* Keeps a function apart and under its own name, with every compiler. */
#if defined(__clang__)
#define FUNCTION __attribute__((noinline, used)) static
#else
#define FUNCTION __attribute__((noipa, used)) static
#endif

/* After a call, keeps it from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

/* True until the process has used a tenth of a second of CPU time. */
static inline int has_time(void)
{
	struct timespec used;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return used.tv_sec == 0 && used.tv_nsec < 100000000;
}

FUNCTION void spin(long rounds)
{
	for (volatile long i = 0; i < rounds; i++)
		;
}

FUNCTION void burn(void)
{
	while (has_time())
		spin(300000);
	KEEP_FRAME();
}
