/* Works a twentieth of the time, for good: enough to be sampled, and little for an emulated CPU. */
#include <unistd.h>

#include "burn.h"

__attribute__((noipa)) static void WORK(void)
{
	burn(100);
}

int main(void)
{
	for (;;) {
		WORK();
		sleep(2);
	}
}
