/*
 * Spends 50, 30 and 20% of its CPU time in three functions, then prints that time in seconds.
 * Usage: shares [SECONDS]
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

static volatile unsigned long sink;

/* One loop serves all three, so that they differ in nothing but its length. */
__attribute__((noipa)) static void work(unsigned long rounds)
{
	while (rounds--)
		sink++;
}

#define SHARE(name, parts)                                                                                   \
	__attribute__((noipa)) static void name(unsigned long unit)                                          \
	{                                                                                                    \
		work(unit *(parts));                                                                         \
		sink++;                                                                                      \
	}

SHARE(fifty, 5)
SHARE(thirty, 3)
SHARE(twenty, 2)

static double cpu_seconds(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_utime.tv_sec + usage.ru_stime.tv_sec +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? atof(argv[1]) : 1;

	while (cpu_seconds() < seconds) {
		/* Rounds of one length could fall into step with the sampler. */
		unsigned long unit = 50000 + random() % 100000;

		fifty(unit);
		thirty(unit);
		twenty(unit);
	}
	printf("%f\n", cpu_seconds());
	return 0;
}
