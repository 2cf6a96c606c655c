#include "native.h"

#include <pthread.h>

#include "_cgo_export.h"

/* It moves Go's own thread-local variable from its usual place. */
static __thread volatile long counters[40];

void c_nothing(void)
{
}

/* Go keeps its goroutine in this register, which is not to be relied on here. */
#ifdef __aarch64__
#define SPOIL_GOROUTINE() __asm__ volatile("mov x28, #0" : : : "x28")
#else
#define SPOIL_GOROUTINE() __asm__ volatile("xor %%r14d, %%r14d" : : : "r14")
#endif

__attribute__((noinline)) void c_spin(void)
{
	for (int i = 0; i < 500000; i++) {
		SPOIL_GOROUTINE();
		counters[0]++;
	}
}

/* The frame's size is not fixed, so only its frame pointer leads to the caller. */
__attribute__((noinline)) void c_between(int depth)
{
	volatile char *room = __builtin_alloca(16 + depth);

	goBetween(depth);
	*room = 0;
}

static void *c_thread(void *unused)
{
	for (int i = 0; i < 10; i++)
		c_between(0);
	return unused;
}

void c_in_thread(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, c_thread, NULL) == 0)
		pthread_join(thread, NULL);
}
