/* Facts about this machine and our place on it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
	MAX_CPUS = 8192
};

struct cpu_set {
	uint64_t bits[MAX_CPUS / 64];
	unsigned count;
	unsigned end; /* one past the highest */
};

static inline bool cpu_set_has(const struct cpu_set *set, unsigned cpu)
{
	return cpu < set->end && (set->bits[cpu / 64] >> (cpu % 64) & 1);
}

/* "0-3,8". Returns 0 or -EINVAL. */
int cpu_set_parse(const char *text, struct cpu_set *ret);

/* `which` is "online", "present" or "possible". */
int host_cpus(const char *which, struct cpu_set *ret, struct error *err);

/* The number in /proc/sys/kernel/NAME. */
int64_t host_kernel_setting(const char *name, int64_t if_unknown);

bool host_has_capability(int capability);

/* The inode number of our PID namespace. Fails if /proc shows the PIDs of another. */
int host_pid_namespace(uint32_t *ret, struct error *err);
bool host_is_initial_pid_namespace(uint32_t inode);

/* How far our time namespace puts the monotonic clock ahead of the kernel's. */
int64_t host_clock_offset_ns(void);

struct kernel_version {
	unsigned major, minor, patch;
};

/*
 * The upstream version, from uname's release and version and from Ubuntu's /proc/version_signature.
 * Distributions put numbers of their own into the release.
 */
struct kernel_version kernel_version_parse(const char *release, const char *version, const char *signature);
struct kernel_version host_kernel_version(void);

/* Whether a return probe makes a system call that the process's seccomp filter may answer with its death. */
bool kernel_filters_return_probes(struct kernel_version version);

/* Whether BPF that reads user memory in an interrupt can lock up this kernel. */
bool kernel_locks_up_under_bpf(struct kernel_version version);
