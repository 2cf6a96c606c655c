#include "unit.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "symbol/child/confine.h"

static bool can_map(size_t size, int protection, int flags)
{
	return mmap(NULL, size, protection, flags | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

/* Returns the position, from 1, of the first thing that is not as it should be. */
static int first_gap(int inherited_fd)
{
	int statm_fd;
	char byte;

	if (confine(64 * MIB, &statm_fd) < 0)
		return UINT8_MAX;

	const bool holds[] = {
		pread(statm_fd, &byte, 1, 0) == 1,
		pread(inherited_fd, &byte, 1, 0) < 0,
		open("/dev/null", O_RDONLY) < 0,
		stat("/", &(struct stat){ 0 }) < 0,
		socket(AF_UNIX, SOCK_STREAM, 0) < 0,
		syscall(SYS_fork) < 0,
		syscall(SYS_kill, 0, 0) < 0,
		execl("/bin/false", "false", NULL) < 0,
		can_map(MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE),
		!can_map(MIB, PROT_READ | PROT_EXEC, MAP_PRIVATE),
		!can_map(MIB, PROT_READ | PROT_WRITE, MAP_SHARED),
#ifndef __SANITIZE_ADDRESS__
		!can_map(64 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE),
#endif
	};
	for (size_t i = 0; i < COUNT_OF(holds); i++)
		if (!holds[i])
			return (int)i + 1;
	return 0;
}

static void test_nothing_is_within_reach(void **state)
{
	scoped(close) int zero_fd = open("/dev/zero", O_RDONLY);
	scoped(close) int inherited_fd = fcntl(zero_fd, F_DUPFD, 10);
	int status = -1;
	pid_t pid = fork();

	if (pid == 0)
		_exit(first_gap(inherited_fd));
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFEXITED(status));
	assert_int_equal(WEXITSTATUS(status), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_nothing_is_within_reach) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
