/* Burns a little CPU time and leaves some memory allocated, for profilers that are preloaded. */
#include <stdlib.h>
#include <time.h>

static void *volatile kept;

__attribute__((noinline)) static void keep_blocks(void)
{
	for (int i = 0; i < 100; i++)
		kept = malloc(10000);
	kept = NULL;
}

__attribute__((noinline)) static void burn(void)
{
	while (clock() < CLOCKS_PER_SEC / 4)
		for (volatile int i = 0; i < 1000000; i++)
			;
}

int main(void)
{
	keep_blocks();
	burn();
	free(kept);
	return 0;
}
