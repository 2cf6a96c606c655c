/* Spends its time two inlined calls deep. The tests find lines by the comments that end them. */
#include <stdlib.h>
#include <time.h>

#ifndef STEP
#define STEP 3
#endif

volatile unsigned long sink;

static inline __attribute__((always_inline)) void innermost(unsigned long i) /* innermost starts */
{
	sink += i * STEP; /* innermost works */
}

static inline __attribute__((always_inline)) void middle(unsigned long i) /* middle starts */
{
	innermost(i); /* middle calls */
}

static __attribute__((noinline)) void outer(unsigned long count) /* outer starts */
{
	for (unsigned long i = 0; i < count; i++)
		middle(i); /* outer calls */
}

/* The argument is how many milliseconds to run for. */
int main(int argc, char **argv)
{
	long end = argc > 1 ? strtol(argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000) : 0;

	while (clock() < end)
		outer(1000000UL * argc);
	return 0;
}
