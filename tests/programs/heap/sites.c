/*
 * Allocates known amounts at known places.
 *   sites each           through every function of the allocator: 20 objects of 1,024 bytes, of which 5 stay
 *   sites shares ROUNDS  on two threads in several sizes, with a leak; prints the bytes of each place
 *   sites pairs COUNT    prints the nanoseconds that a malloc and a free take together
 *   sites steps          does what each character of its input says, and answers with its PID
 */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PLACE __attribute__((noipa)) static

enum {
	BYTES = 1024,
	MADE = 20,
	KEPT = 5,
	MIB = 1 << 20,
};

void *mallocx(size_t size, int flags) __attribute__((weak));
void *rallocx(void *old, size_t size, int flags) __attribute__((weak));
size_t xallocx(void *old, size_t size, size_t extra, int flags) __attribute__((weak));
void sdallocx(void *old, size_t size, int flags) __attribute__((weak));

static void *volatile sink;
static void *volatile nothing;
static volatile size_t too_much = SIZE_MAX / 4;

/* Keeps the call from being a jump, and from being left out. */
static inline void *used(void *address)
{
	sink = address;
	return address;
}

PLACE void *outgrown(void)
{
	return used(malloc(BYTES - 8));
}

PLACE void *by_malloc(void)
{
	return used(malloc(BYTES)); /* the line of by_malloc */
}

PLACE void *by_calloc(void)
{
	return used(calloc(BYTES / 8, 8));
}

PLACE void *by_realloc_of_nothing(void)
{
	return used(realloc(nothing, BYTES));
}

PLACE void *by_realloc(void)
{
	return used(realloc(outgrown(), BYTES));
}

PLACE void *by_failed_realloc(void)
{
	void *volatile address = malloc(BYTES);

	if (used(realloc(address, too_much)) || used(malloc(too_much)) || used(calloc(too_much, 16)))
		abort();
	return address;
}

PLACE void *by_memalign(void)
{
	return used(memalign(64, BYTES));
}

PLACE void *by_small_alignment(void)
{
	return used(aligned_alloc(8, BYTES));
}

PLACE void *by_posix_memalign(void)
{
	void *address;

	return posix_memalign(&address, 256, BYTES) ? NULL : used(address);
}

PLACE void *by_valloc(void)
{
	return used(valloc(BYTES));
}

PLACE void *by_mallocx(void)
{
	sdallocx(rallocx(outgrown(), 0x10000, 0), 0x10000, 0);
	return used(mallocx(BYTES, 0));
}

PLACE void *by_xallocx(void)
{
	void *address = outgrown();

	return xallocx(address, BYTES, 0, 0) >= BYTES ? used(address) : NULL;
}

static void each(void)
{
	void *(*const places[])(void) = { by_malloc,         by_calloc,
		                          by_realloc,        by_realloc_of_nothing,
		                          by_failed_realloc, by_memalign,
		                          by_valloc,         by_small_alignment,
		                          by_posix_memalign, mallocx ? by_mallocx : NULL,
		                          by_xallocx,        NULL };

	for (size_t place = 0; places[place]; place++) {
		void *made[MADE];

		for (int i = 0; i < MADE; i++)
			made[i] = places[place]();
		for (int i = KEPT; i < MADE; i++)
			free(made[i]);
	}
}

static atomic_size_t small_bytes, varied_bytes, large_bytes, leaked_bytes;

static void *counted(atomic_size_t *sum, size_t size, void *address)
{
	*sum += size;
	return used(address);
}

PLACE void small(void)
{
	for (int i = 0; i < 8; i++)
		free(counted(&small_bytes, 48, malloc(48)));
}

PLACE void varied(unsigned *seed)
{
	size_t size = 1 + rand_r(seed) % 2400;

	free(counted(&varied_bytes, size, calloc(size, 1)));
}

PLACE void large(void)
{
	free(counted(&large_bytes, 100000, malloc(100000)));
}

PLACE void leak(void)
{
	counted(&leaked_bytes, 2000, malloc(2000));
}

static void *run_rounds(void *rounds)
{
	unsigned seed = (uintptr_t)&seed;

	for (long round = 0; round < (long)rounds; round++) {
		small();
		varied(&seed);
		if (round % 100 == 0)
			large();
		if (round % 5 == 0)
			leak();
	}
	return NULL;
}

static void shares(long rounds)
{
	pthread_t other;

	pthread_create(&other, NULL, run_rounds, (void *)(rounds / 2));
	run_rounds((void *)(rounds / 2));
	pthread_join(other, NULL);
	printf("{\"small\": %zu, \"varied\": %zu, \"large\": %zu, \"leak\": %zu}\n", small_bytes,
	       varied_bytes, large_bytes, leaked_bytes);
}

PLACE double pairs(long count)
{
	struct timespec start, end;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
	for (long i = 0; i < count; i++)
		free(used(malloc(64)));
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
	return ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
	       (double)count;
}

PLACE void *keep(void)
{
	return used(malloc(MIB));
}

PLACE void warm_up(void)
{
	free(used(malloc(MIB)));
}

PLACE void far_down(void)
{
	char padding[65536];

	memset(padding, 1, sizeof(padding));
	__asm__ volatile("" : : "r"(padding) : "memory");
	for (int i = 0; i < 1500; i++)
		free(used(malloc(1)));
}

static void steps(char **argv)
{
	void *kept[64];
	int count = 0;

	signal(SIGUSR1, SIG_IGN);
	for (char step; read(STDIN_FILENO, &step, 1) == 1; dprintf(STDOUT_FILENO, "%d\n", getpid())) {
		if (step == 'k' && count < 64)
			kept[count++] = keep();
		if (step == 'd' && count)
			free(kept[--count]);
		if (step == 'w')
			warm_up();
		if (step == 'p')
			far_down();
		if (step == 's')
			pairs(20000);
		for (clock_t end = clock() + CLOCKS_PER_SEC / 50; step == 'b' && clock() < end;)
			;
		if (step == 'f' && fork() > 0)
			wait(NULL);
		if (step == 'q')
			_exit(0);
		if (step == 'e') {
			dprintf(STDOUT_FILENO, "%d\n", getpid());
			execv(getenv("NEXT_PROGRAM"), argv);
		}
	}
}

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "each") == 0)
		each();
	else if (argc == 3 && strcmp(argv[1], "shares") == 0)
		shares(atol(argv[2]));
	else if (argc == 3 && strcmp(argv[1], "pairs") == 0)
		printf("%.1f\n", pairs(atol(argv[2])));
	else if (argc == 2 && strcmp(argv[1], "steps") == 0)
		steps(argv);
	else
		return 2;
	return 0;
}
