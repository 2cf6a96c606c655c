/*
 * A library to preload, which makes allocations or writes fail. FAULT_PLAN names a file with a `struct plan`,
 * which the test reads and changes while the program runs. See tests/faults/plan.py.
 */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	ALLOCATIONS = 1,
	WRITES = 2,
	SITE_FRAMES = 5,
	MAX_TRAIL = 1024,
	MAX_SITES = 1 << 16,
};

struct plan {
	uint64_t kind;
	uint64_t error;       /* the errno of a write; 0 kills the process instead */
	uint64_t first, past; /* the calls that fail, counted from 0 */
	uint64_t by_site;     /* of those, only the first at each site, also over several runs */
	uint64_t in_child;    /* in the processes that the program spawns, and not in itself */
	_Atomic uint64_t calls, failures;
	uint64_t trail[MAX_TRAIL][SITE_FRAMES]; /* where the failures were */
	_Atomic uint64_t sites[MAX_SITES];
};

static struct plan *plan;
static uintptr_t program_start, program_end;
static char *child_variables[5];
static __thread bool is_deciding __attribute__((tls_model("initial-exec")));

#define NEXT(name)                                                                                           \
	({                                                                                                   \
		static __typeof__(name) *next;                                                               \
		next ?: (next = dlsym(RTLD_NEXT, #name));                                                    \
	})

static int find_program(struct dl_phdr_info *info, size_t size, void *context)
{
	program_start = info->dlpi_addr;
	for (int i = 0; i < info->dlpi_phnum; i++)
		if (info->dlpi_phdr[i].p_type == PT_LOAD)
			program_end = program_start + info->dlpi_phdr[i].p_vaddr + info->dlpi_phdr[i].p_memsz;
	return 1;
}

static void disarm(void)
{
	plan = NULL;
}

static void pass_on_variables(void)
{
	char **next = child_variables;

	*next++ = "FAULT_IS_CHILD=1";
	for (char **variable = environ; *variable; variable++)
		if (!strncmp(*variable, "LD_PRELOAD=", 11) || !strncmp(*variable, "FAULT_PLAN=", 11) ||
		    !strncmp(*variable, "ASAN_OPTIONS=", 13))
			*next++ = *variable;
}

/* A preloaded library is set up after the others, whose constructors are thus spared. */
__attribute__((constructor)) static void arm(void)
{
	int fd = open(getenv("FAULT_PLAN") ?: "", O_RDWR);
	struct plan *found = mmap(NULL, sizeof(*found), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (found == MAP_FAILED)
		abort();
	close(fd);
	backtrace((void *[1]){ 0 }, 1); /* loads the unwinder */
	dl_iterate_phdr(find_program, NULL);
	pthread_atfork(NULL, NULL, disarm);
	if (found->in_child && !getenv("FAULT_IS_CHILD"))
		pass_on_variables();
	else
		plan = found;
	unsetenv("LD_PRELOAD");
}

/* A site is the innermost frames that lie in the program, and so leaves out those of libraries. */
static uint64_t find_site(uint64_t site[SITE_FRAMES])
{
	void *frames[48];
	int count = backtrace(frames, 48), kept = 0;
	uint64_t hash = 0;

	for (int i = 0; i < count && kept < SITE_FRAMES; i++) {
		if ((uintptr_t)frames[i] < program_start || (uintptr_t)frames[i] >= program_end)
			continue;
		site[kept] = (uintptr_t)frames[i] - program_start;
		hash = (hash ^ site[kept++]) * 0x9e3779b97f4a7c15;
	}
	return hash | 1;
}

static bool is_new_site(uint64_t hash)
{
	for (uint64_t slot = hash >> 40;; slot++) {
		uint64_t known = 0;

		if (__atomic_compare_exchange_n(&plan->sites[slot % MAX_SITES], &known, hash, false,
		                                __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
			return true;
		if (known == hash)
			return false;
	}
}

static bool fails(uint64_t kind)
{
	uint64_t site[SITE_FRAMES] = { 0 };

	if (!plan || plan->kind != kind || is_deciding)
		return false;

	uint64_t number = plan->calls++;
	if (number < plan->first || number >= plan->past)
		return false;
	is_deciding = true;
	uint64_t hash = find_site(site);
	is_deciding = false;
	/* Without a frame of the program, it is a sanitizer that sets up a thread. */
	if (!site[0] || (plan->by_site && !is_new_site(hash)))
		return false;
	memcpy(plan->trail[plan->failures++ % MAX_TRAIL], site, sizeof(site));
	if (kind == WRITES && !plan->error)
		kill(getpid(), SIGKILL);
	errno = kind == WRITES ? plan->error : ENOMEM;
	return true;
}

#define ALLOCATOR(type, name, parameters, ...)                                                               \
	type name parameters                                                                                 \
	{                                                                                                    \
		return fails(ALLOCATIONS) ? NULL : NEXT(name)(__VA_ARGS__);                                  \
	}

ALLOCATOR(void *, malloc, (size_t size), size)
ALLOCATOR(void *, calloc, (size_t count, size_t size), count, size)
ALLOCATOR(void *, aligned_alloc, (size_t alignment, size_t size), alignment, size)

/* A size of 0 frees. */
void *realloc(void *old, size_t size)
{
	return size && fails(ALLOCATIONS) ? NULL : NEXT(realloc)(old, size);
}

/* AddressSanitizer's versions of these three would pass by the above. */
void *reallocarray(void *old, size_t count, size_t size)
{
	size_t bytes;

	return __builtin_mul_overflow(count, size, &bytes) ? NULL : realloc(old, bytes);
}

char *strndup(const char *text, size_t most)
{
	size_t length = strnlen(text, most);
	char *copy = calloc(length + 1, 1);

	return copy ? memcpy(copy, text, length) : NULL;
}

char *strdup(const char *text)
{
	return strndup(text, strlen(text));
}

/* The log, sockets and event descriptors are not the disk. */
static bool write_fails(int fd)
{
	struct stat status;

	return plan && plan->kind == WRITES && fd != STDERR_FILENO && fstat(fd, &status) == 0 &&
	       (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) && fails(WRITES);
}

#define WRITER(type, name, parameters, ...)                                                                  \
	type name parameters                                                                                 \
	{                                                                                                    \
		return write_fails(fd) ? -1 : NEXT(name)(__VA_ARGS__);                                       \
	}

WRITER(ssize_t, write, (int fd, const void *bytes, size_t size), fd, bytes, size)
WRITER(ssize_t, pwrite64, (int fd, const void *bytes, size_t size, off64_t at), fd, bytes, size, at)
WRITER(int, ftruncate64, (int fd, off64_t size), fd, size)
WRITER(int, fsync, (int fd), fd)
WRITER(int, fdatasync, (int fd), fd)
WRITER(int, mkdirat, (int fd, const char *name, mode_t mode), fd, name, mode)
WRITER(int, renameat, (int from_fd, const char *from, int fd, const char *to), from_fd, from, fd, to)
WRITER(int, linkat, (int from_fd, const char *from, int fd, const char *to, int flags), from_fd, from, fd, to,
       flags)

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const argv[], char *const variables[])
{
	return NEXT(posix_spawn)(pid, path, actions, attributes, argv,
	                         *child_variables ? child_variables : variables);
}
