/*
 * Strains a profiler's memory.
 *
 *   straining stacks SECONDS     never has the same stack twice; from SIGUSR1 on, it stays in rest()
 *   straining spin MILLISECONDS  spends that much CPU time
 *   straining mappings COUNT r|x makes that many mappings, prints "ready", and then maps and unmaps a page in
 *                                churn(). At SIGUSR1 it prints the latencies since the last. At SIGUSR2 it
 *                                maps code faster than a profiler's ring can take.
 */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define KEEP __attribute__((noinline, noclone))

enum {
	DEPTH = 900,
	PAGE_BYTES = 4096,
	FLOOD_MAPPINGS = 40000,
	MAX_MICROSECONDS = 100000,
};

static volatile sig_atomic_t first_signal, second_signal;
static volatile uint64_t sink;
static uint64_t chance = 88172645463325252;

static void on_signal(int number)
{
	*(number == SIGUSR1 ? &first_signal : &second_signal) = 1;
}

static int64_t read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static KEEP void leaf(void)
{
	for (int i = 0; i < 50000; i++)
		sink += i;
}

static void (*const steps[4])(int depth);

static inline __attribute__((always_inline)) void descend(int depth)
{
	chance ^= chance << 13;
	chance ^= chance >> 7;
	chance ^= chance << 17;
	if (depth)
		steps[chance % 4](depth - 1);
	else
		leaf();
}

#define STEP(name, number)                                                                                   \
	static KEEP void name(int depth)                                                                     \
	{                                                                                                    \
		descend(depth);                                                                              \
		sink += (number);                                                                            \
	}

STEP(north, 1)
STEP(east, 2)
STEP(south, 3)
STEP(west, 4)

static void (*const steps[4])(int depth) = { north, east, south, west };

static KEEP void rest(void)
{
	leaf();
	sink++;
}

static void *map_page(int protection)
{
	return mmap(NULL, PAGE_BYTES, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Neighbours differ, so that the kernel cannot merge them. */
static void make_mappings(long count, int protection)
{
	for (long i = 0; i < count; i++)
		if (map_page(i % 2 ? protection : protection | PROT_WRITE) == MAP_FAILED)
			exit(EXIT_FAILURE);
}

static long microseconds_at(const uint64_t *counts, uint64_t total, double share)
{
	long at = 0;

	for (uint64_t passed = counts[0]; (double)passed < (double)total * share; passed += counts[at])
		at++;
	return at;
}

static KEEP void churn(void)
{
	static uint64_t counts[MAX_MICROSECONDS + 1];
	uint64_t total = 0;
	int64_t begun_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);

	memset(counts, 0, sizeof(counts));
	for (; !first_signal || !total; total++) {
		for (int i = 0; second_signal && i < FLOOD_MAPPINGS; i++)
			munmap(map_page(PROT_READ | PROT_EXEC), PAGE_BYTES);
		second_signal = 0;

		int64_t start_ns = read_ns(CLOCK_MONOTONIC);
		munmap(map_page(PROT_NONE), PAGE_BYTES);
		int64_t microseconds = (read_ns(CLOCK_MONOTONIC) - start_ns) / 1000;
		counts[microseconds < MAX_MICROSECONDS ? microseconds : MAX_MICROSECONDS]++;
	}
	first_signal = 0;
	printf("%.2f %ld %ld %ld\n",
	       (double)(read_ns(CLOCK_THREAD_CPUTIME_ID) - begun_ns) / 1e3 / (double)total,
	       microseconds_at(counts, total, 0.99), microseconds_at(counts, total, 0.9999),
	       microseconds_at(counts, total, 1));
	fflush(stdout);
}

int main(int argc, char **argv)
{
	long number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;

	signal(SIGUSR1, on_signal);
	signal(SIGUSR2, on_signal);
	if (argc == 3 && strcmp(argv[1], "stacks") == 0) {
		while (read_ns(CLOCK_THREAD_CPUTIME_ID) < number * 1000000000LL)
			first_signal ? rest() : north(DEPTH);
	} else if (argc == 3 && strcmp(argv[1], "spin") == 0) {
		while (read_ns(CLOCK_THREAD_CPUTIME_ID) < number * 1000000LL)
			rest();
	} else if (argc == 4 && strcmp(argv[1], "mappings") == 0) {
		make_mappings(number, argv[3][0] == 'x' ? PROT_READ | PROT_EXEC : PROT_READ);
		puts("ready");
		fflush(stdout);
		for (;;)
			churn();
	} else {
		return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}
