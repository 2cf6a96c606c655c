/* Says that it holds a V8 that does not exist, and spins. Link with -rdynamic. */
#include <time.h>

int v8dbg_HeapObjectTag = 1;
int major __asm__("_ZN2v88internal7Version6major_E") = 99;
int minor __asm__("_ZN2v88internal7Version6minor_E") = 7;

int main(void)
{
	while (clock() < CLOCKS_PER_SEC / 5)
		for (volatile int i = 0; i < 100000; i++)
			continue;
	return 0;
}
