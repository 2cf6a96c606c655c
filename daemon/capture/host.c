#include "capture/host.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

#define INITIAL_PID_NAMESPACE_INODE 0xeffffffcU

int cpu_set_parse(const char *text, struct cpu_set *ret)
{
	*ret = (struct cpu_set){ 0 };
	while (isdigit((unsigned char)*text)) {
		char *end;
		unsigned long first = strtoul(text, &end, 10);
		unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

		if (first < ret->end || last < first || last >= MAX_CPUS)
			return -EINVAL;
		for (unsigned long cpu = first; cpu <= last; cpu++)
			ret->bits[cpu / 64] |= UINT64_C(1) << (cpu % 64);
		ret->count += last - first + 1;
		ret->end = last + 1;
		text = end + (*end == ',');
	}
	return ret->count && (*text == '\n' || !*text) ? 0 : -EINVAL;
}

int host_cpus(const char *which, struct cpu_set *ret, struct error *err)
{
	scoped_value(buffer_done) struct buffer text = { 0 };
	char path[64];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/%s", which);
	int r = read_file_at(AT_FDCWD, path, 64 * KIB, &text);
	if (r == -ENOENT)
		return error_set(err, r, "cannot list the CPUs, as %s is missing; mount sysfs on /sys", path);
	if (r < 0 || (r = cpu_set_parse(buffer_text(&text), ret)) < 0)
		return error_code(err, r, "reading %s", path);
	return 0;
}

int64_t host_kernel_setting(const char *name, int64_t if_unknown)
{
	scoped_value(buffer_done) struct buffer text = { 0 };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/sys/kernel/%s", name);
	if (read_file_at(AT_FDCWD, path, KIB, &text) < 0 || !text.size)
		return if_unknown;
	return strtoll(buffer_text(&text), NULL, 10);
}

bool host_has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return syscall(SYS_capget, &header, data) == 0 &&
	       (data[CAP_TO_INDEX(capability)].effective >> (capability % 32) & 1);
}

/* Whether /proc gives us one PID, and not one for each namespace from its own down to ours. */
static bool proc_shows_our_pids(void)
{
	scoped_value(buffer_done) struct buffer status = { 0 };

	if (read_file_at(AT_FDCWD, "/proc/self/status", MIB, &status) < 0)
		return false;
	const char *line = strstr(buffer_text(&status), "\nNSpid:");
	if (!line)
		return true;
	char *end;
	return strtol(line + strlen("\nNSpid:"), &end, 10) == getpid() && *end == '\n';
}

int host_pid_namespace(uint32_t *ret, struct error *err)
{
	struct stat status;

	if (!proc_shows_our_pids())
		return error_set(err, -ESRCH,
		                 "/proc does not belong to our PID namespace; mount one that does, "
		                 "as 'unshare --mount-proc' would");
	/* A kernel without PID namespaces has no such file. */
	*ret = stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : INITIAL_PID_NAMESPACE_INODE;
	return 0;
}

bool host_is_initial_pid_namespace(uint32_t inode)
{
	return inode == INITIAL_PID_NAMESPACE_INODE;
}

int64_t host_clock_offset_ns(void)
{
	scoped_value(buffer_done) struct buffer text = { 0 };

	if (read_file_at(AT_FDCWD, "/proc/self/timens_offsets", KIB, &text) < 0)
		return 0;
	const char *numbers = text_after(buffer_text(&text), "monotonic");
	if (!numbers)
		return 0;
	char *rest;
	int64_t seconds = strtoll(numbers, &rest, 10);
	return seconds * SECOND_NS + strtoll(rest, NULL, 10);
}

static struct kernel_version parse_dotted(const char *text)
{
	unsigned numbers[3] = { 0 };

	for (size_t i = 0; i < COUNT_OF(numbers) && isdigit((unsigned char)*text); i++) {
		char *end;

		numbers[i] = strtoul(text, &end, 10);
		if (*end != '.')
			break;
		text = end + 1;
	}
	return (struct kernel_version){ numbers[0], numbers[1], numbers[2] };
}

struct kernel_version kernel_version_parse(const char *release, const char *version, const char *signature)
{
	struct kernel_version named = parse_dotted(release), upstream = named;
	const char *debian = strstr(version, "Debian "), *ubuntu = strrchr(signature, ' ');

	if (ubuntu)
		upstream = parse_dotted(ubuntu + 1);
	else if (debian)
		upstream = parse_dotted(debian + strlen("Debian "));
	return upstream.major == named.major && upstream.minor == named.minor ? upstream : named;
}

struct kernel_version host_kernel_version(void)
{
	scoped_value(buffer_done) struct buffer signature = { 0 };
	struct utsname names = { 0 };

	uname(&names);
	read_file_at(AT_FDCWD, "/proc/version_signature", KIB, &signature);
	return kernel_version_parse(names.release, names.version, buffer_text(&signature));
}

/* The system call came with 6.11, and commit cf6cb56ef244 let it past the filters. */
bool kernel_filters_return_probes(struct kernel_version version)
{
	return version.major == 6 && (version.minor == 11 || (version.minor == 12 && version.patch < 14) ||
	                              (version.minor == 13 && version.patch < 3));
}

/* Hardened usercopy took a lock there from 5.19 until commit d319f344561d. */
bool kernel_locks_up_under_bpf(struct kernel_version version)
{
	if (version.major == 5)
		return version.minor >= 19;
	if (version.major != 6 || version.minor >= 4)
		return false;
	return !(version.minor == 1 && version.patch >= 36) && !(version.minor == 3 && version.patch >= 10);
}
