/* Preloaded, it adds to one process's wall clock the seconds that the file CLOCK_SHIFT_FILE holds. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
	const char *path = clock == CLOCK_REALTIME ? getenv("CLOCK_SHIFT_FILE") : NULL;
	int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	int result = syscall(SYS_clock_gettime, clock, time);
	char text[32] = "";

	if (fd < 0)
		return result;
	if (read(fd, text, sizeof(text) - 1) > 0)
		time->tv_sec += atol(text);
	close(fd);
	return result;
}
