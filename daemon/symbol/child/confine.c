#include "symbol/child/confine.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/error.h"

/* The address sanitizer reserves terabytes, and needs standard error for its reports. */
#ifdef __SANITIZE_ADDRESS__
#define SANITIZED true
#else
#define SANITIZED false
#endif

enum {
	MAX_DESCRIPTORS = 16,
};

static void close_inherited(void)
{
	closefrom(STDERR_FILENO + 1);
	close(STDOUT_FILENO);
	if (!SANITIZED)
		close(STDERR_FILENO);
}

static int drop_privileges(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return syscall(SYS_capset, &header, none) < 0 ? negative_errno() : 0;
}

static int lower_limit(int resource, uint64_t most)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return negative_errno();
	limit.rlim_cur = limit.rlim_max = min(limit.rlim_max, most);
	return setrlimit(resource, &limit) < 0 ? negative_errno() : 0;
}

static int allow_calls(scmp_filter_ctx filter)
{
	static const int always[] = {
		SCMP_SYS(pread64),         SCMP_SYS(fstat),  SCMP_SYS(close),         SCMP_SYS(brk),
		SCMP_SYS(munmap),          SCMP_SYS(mremap), SCMP_SYS(futex),         SCMP_SYS(getrandom),
		SCMP_SYS(sysinfo),         SCMP_SYS(exit),   SCMP_SYS(clock_gettime), SCMP_SYS(exit_group),
		SCMP_SYS(restart_syscall),
	};
	const struct scmp_arg_cmp on_socket = SCMP_A0(SCMP_CMP_EQ, STDIN_FILENO);

	/* The address sanitizer asks for it before each call that does not return. */
	int r = SANITIZED ? seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(sigaltstack), 0) : 0;

	for (size_t i = 0; i < COUNT_OF(always) && r == 0; i++)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, always[i], 0);
	if (r == 0 && SANITIZED)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(write), 1,
		                     SCMP_A0(SCMP_CMP_EQ, STDERR_FILENO));
	r = r ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(recvmsg), 1, on_socket);
	r = r ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(recvfrom), 1, on_socket);
	r = r ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(sendto), 1, on_socket);
	r = r
	            ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(madvise), 1,
	                                SCMP_A2(SCMP_CMP_EQ, MADV_DONTNEED));
	/* A shared mapping could change a file, and one that grows down escapes the memory limit. */
	return r
	               ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 2,
	                                   SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0),
	                                   SCMP_A3(SCMP_CMP_MASKED_EQ, MAP_SHARED | MAP_GROWSDOWN, 0));
}

/* Other calls fail rather than kill: libdw looks for files of its own accord, and does well without. */
static int filter_calls(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));

	if (!filter)
		return -ENOMEM;

	int r = allow_calls(filter) ?: seccomp_load(filter);
	seccomp_release(filter);
	return r;
}

int confine(uint64_t memory_bytes, int *ret_statm_fd)
{
	pid_t parent = getppid();

	close_inherited();
	*ret_statm_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
	if (chdir("/") < 0)
		return negative_errno();

	int r = drop_privileges();
	if (r < 0)
		return r;
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		return negative_errno();
	if (getppid() != parent)
		return -ESRCH;

	r = lower_limit(RLIMIT_CORE, 0);
	r = r ?: lower_limit(RLIMIT_NOFILE, MAX_DESCRIPTORS);
	r = r ?: lower_limit(RLIMIT_DATA, SANITIZED ? RLIM_INFINITY : memory_bytes);
	return r ?: filter_calls();
}
