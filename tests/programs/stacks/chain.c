/* main > outer > middle > inner > burn, and the same in a thread with an argument. As a library, it has no
 * main. */
#include <pthread.h>

#include "burn.h"

void *outer(void *argument);

#ifndef WITHOUT_CHAIN
FUNCTION int inner(int number)
{
	volatile char local[200];

	local[number] = 1;
	burn();
	return local[1];
}

FUNCTION int middle(int number)
{
	return inner(number) * number + 1;
}

__attribute__((noinline)) void *outer(void *argument)
{
	return middle(argument ? 2 : 1) ? NULL : argument;
}
#endif

#ifndef WITHOUT_MAIN
int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc == 1)
		outer(NULL);
	else if (pthread_create(&thread, NULL, outer, argv) == 0)
		pthread_join(thread, NULL);
	KEEP_FRAME();
	return 0;
}
#endif
