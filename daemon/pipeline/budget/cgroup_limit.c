#include "pipeline/budget/cgroup_limit.h"

#include <fcntl.h>
#include <limits.h>

#include "base/arith.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

/* Version 1 writes "no limit" as a number just below 2^63. */
#define LARGEST_REAL_LIMIT (UINT64_C(1) << 62)

static uint64_t read_limit(const char *dir, const char *name)
{
	scoped_value(buffer_done) struct buffer text = { 0 };
	char path[PATH_MAX + 32];

	snprintf(path, sizeof(path), "%s/%s", dir, name);
	uint64_t bytes =
		read_file_at(AT_FDCWD, path, KIB, &text) == 0 ? strtoull(buffer_text(&text), NULL, 10) : 0;
	return bytes && bytes < LARGEST_REAL_LIMIT ? bytes : NO_CGROUP_LIMIT;
}

/* A container may have its own cgroup mounted as the top, so directories that are missing are passed. */
static uint64_t lowest_upwards(const char *mount_point, const char *hierarchy, const char *cgroup)
{
	/* Above memory.high a process is not killed, but stalled. */
	static const char *const names[] = { "memory.max", "memory.high", "memory.limit_in_bytes" };
	size_t top_length = strlen(mount_point) + strlen(hierarchy);
	uint64_t lowest = NO_CGROUP_LIMIT;
	char dir[PATH_MAX];

	snprintf(dir, sizeof(dir), "%s%s%s/", mount_point, hierarchy,
	         text_after(cgroup, "/..") ? "" : cgroup);
	for (char *slash; (slash = strrchr(dir, '/')) && (size_t)(slash - dir) >= top_length;) {
		*slash = '\0';
		for (size_t i = 0; i < COUNT_OF(names); i++)
			lowest = min(lowest, read_limit(dir, names[i]));
	}
	return lowest;
}

uint64_t cgroup_limit_find(const char *memberships, const char *mount_point)
{
	scoped(free) char *lines = strdup(memberships);
	const char *unified = NULL;

	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
		const char *after_number = strchrnul(line, ':');
		const char *own_hierarchy = text_after(after_number, ":memory:");

		if (own_hierarchy)
			return lowest_upwards(mount_point, "/memory", own_hierarchy);
		unified = text_after(after_number, "::") ?: unified;
	}
	return unified ? lowest_upwards(mount_point, "", unified) : NO_CGROUP_LIMIT;
}

uint64_t cgroup_limit_of_self(void)
{
	scoped_value(buffer_done) struct buffer memberships = { 0 };

	if (read_file_at(AT_FDCWD, "/proc/self/cgroup", 64 * KIB, &memberships) < 0)
		return NO_CGROUP_LIMIT;
	return cgroup_limit_find(buffer_text(&memberships), "/sys/fs/cgroup");
}
