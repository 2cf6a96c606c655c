#include "capture/cgroup.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/arith.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

DEFINE_SCOPED(FTS *, fts_close)

static long file_system_type(const char *path)
{
	struct statfs status;

	return statfs(path, &status) == 0 ? status.f_type : 0;
}

const char *cgroup_mount_point(void)
{
	static const char *const usual[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };

	for (size_t i = 0; i < COUNT_OF(usual); i++)
		if (file_system_type(usual[i]) == CGROUP2_SUPER_MAGIC)
			return usual[i];
	return NULL;
}

int cgroup_id_of(const char *dir, uint64_t *ret, struct error *err)
{
	const char *mount_point = cgroup_mount_point() ?: "a mount of type cgroup2";
	struct stat status;

	if (stat(dir, &status) < 0) {
		int code = negative_errno();

		return error_set(err, code, "cgroup %s: %s; name a directory below %s", dir, strerror(-code),
		                 mount_point);
	}
	if (!S_ISDIR(status.st_mode) || file_system_type(dir) != CGROUP2_SUPER_MAGIC)
		return error_set(err, -ENOTDIR, "%s is not a version 2 cgroup; name a directory below %s",
		                 dir, mount_point);
	*ret = status.st_ino;
	return 0;
}

static FTS *walk_from(const char *dir)
{
	return fts_open((char *[]){ (char *)dir, NULL },
	                FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
}

static const FTSENT *next_directory(FTS *walk)
{
	const FTSENT *entry = NULL;

	while (walk && (entry = fts_read(walk)) && entry->fts_info != FTS_D)
		continue;
	return entry;
}

static bool names_unit(const char *dir_name, const char *unit)
{
	/* systemd escapes a name that could be mistaken for one of a controller's files. */
	const char *suffix = text_after(dir_name, unit) ?: text_after(dir_name + (dir_name[0] == '_'), unit);

	return suffix && (text_equal(suffix, ".service") || (!*suffix && strchr(unit, '.')));
}

int cgroup_find_unit(const char *unit, char **ret_dir, struct error *err)
{
	const char *mount_point = cgroup_mount_point();

	if (!mount_point)
		return error_set(err, -ENOENT,
		                 "unit %s: no version 2 cgroups are mounted; use --pid or --comm", unit);

	/* The system's own unit lies higher than a user's or a container's of the same name. */
	scoped(fts_close) FTS *walk = walk_from(mount_point);
	scoped(free) char *found = NULL;
	int found_level = INT_MAX;
	for (const FTSENT *entry; (entry = next_directory(walk));) {
		if (entry->fts_level >= found_level || !names_unit(entry->fts_name, unit))
			continue;
		free(found);
		if (!(found = strdup(entry->fts_path)))
			return error_no_memory(err);
		found_level = entry->fts_level;
	}
	if (!found)
		return error_set(err, -ENOENT,
		                 "unit %s is not running; 'systemctl list-units' shows those that are", unit);
	*ret_dir = take(found);
	return 0;
}

void cgroup_each_process(const char *dir, void (*visit)(void *context, uint32_t pid), void *context)
{
	scoped(fts_close) FTS *walk = walk_from(dir);

	for (const FTSENT *entry; (entry = next_directory(walk));) {
		scoped_value(buffer_done) struct buffer list = { 0 };
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%s/cgroup.procs", entry->fts_path);
		read_file_at(AT_FDCWD, path, 32 * MIB, &list);
		for (const char *line = buffer_text(&list), *end; (end = strchr(line, '\n')); line = end + 1)
			visit(context, strtoul(line, NULL, 10));
	}
}
