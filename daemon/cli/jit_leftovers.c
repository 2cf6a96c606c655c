#include "cli/jit_leftovers.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "runtime/jit/formats.h"

enum {
	MAX_DIRECTORY_DEPTH = 16,
	FIRST_LINES_BYTES = 4096,
	TMP_PATH_BYTES = 64,
};

struct life {
	int64_t began_wall_ns, ended_wall_ns; /* the end is 0 until it has been seen */
};

static int open_directory_at(int dir_fd, const char *name)
{
	return openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

const char *jit_leftovers_make_directory(struct jit_leftovers *leftovers)
{
	const char *base = getenv("TMPDIR") ?: "";
	scoped(free) char *path = NULL;

	if (asprintf(&path, "%s/everprof-jit-XXXXXX", base[0] == '/' ? base : "/tmp") < 0)
		path = NULL;
	if (!path || !mkdtemp(path))
		return NULL;
	leftovers->directory_fd = open_directory_at(AT_FDCWD, path);
	if (leftovers->directory_fd < 0)
		rmdir(path);
	else
		leftovers->directory = take(path);
	return leftovers->directory;
}

/* Without memory, the process's files stay. */
static void begin_life(struct jit_leftovers *leftovers, uint32_t pid, int64_t wall_ns)
{
	struct life *life = map_get(&leftovers->lives, pid);

	if (!life && (life = malloc(sizeof(*life))) && map_put(&leftovers->lives, pid, life) < 0)
		free(take(life));
	if (life)
		*life = (struct life){ wall_ns };
}

void jit_leftovers_notice(void *context, const struct process_event *event)
{
	struct jit_leftovers *leftovers = context;
	bool is_fork = event->kind == EVENT_FORK && event->pid != event->parent_pid;
	bool is_exit = event->kind == EVENT_EXIT && event->pid == event->tid;

	if (!is_fork && !is_exit && event->kind != EVENT_EXEC)
		return;

	struct life *life = map_get(&leftovers->lives, event->pid);
	bool is_alive = life && !life->ended_wall_ns;
	int64_t wall_ns = event->time_ns + (wall_clock_ns() - monotonic_ns());

	if (is_exit && is_alive)
		life->ended_wall_ns = wall_ns;
	else if (is_fork || (!is_exit && !is_alive))
		begin_life(leftovers, event->pid, wall_ns);
}

void jit_leftovers_end_watch(struct jit_leftovers *leftovers)
{
	leftovers->watched_until_wall_ns = wall_clock_ns();
}

/* Whether it is a regular file that was made in that time. Any other is of another holder of the PID. */
static bool was_made_during(struct life life, const char *path)
{
	struct statx status;

	if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_BTIME | STATX_MTIME, &status) < 0)
		return false;

	struct statx_timestamp time = status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_mtime;
	int64_t made_ns = timespec_ns((struct timespec){ time.tv_sec, time.tv_nsec });
	return S_ISREG(status.stx_mode) && made_ns >= life.began_wall_ns - FILE_CLOCK_TICK_NS &&
	       made_ns <= life.ended_wall_ns;
}

/* As a bit, or 0. The file's owner may have put a link in its place by now. */
static unsigned language_of_map(const char *path)
{
	scoped(close) int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	scoped_value(jit_changes_done) struct jit_changes changes = { 0 };
	uint8_t start[FIRST_LINES_BYTES];
	ssize_t size = fd < 0 ? -1 : pread(fd, start, sizeof(start), 0);

	if (size > 0)
		perf_map_parse(&(struct perf_map_parser){ 0 }, cursor_over(start, size), &changes);
	array_each(change, &changes)
		if (change->code && change->code->name.language)
			return 1U << change->code->name.language;
	return 0;
}

/*
 * A descendant may have had a switch of its own, such as Node's. Its names give it away, or a dump, which
 * of our switches only Erlang's puts into /tmp.
 */
static void remove_files_of(uint32_t pid, struct life life, unsigned our_languages)
{
	char map[TMP_PATH_BYTES], dump[TMP_PATH_BYTES], info[TMP_PATH_BYTES];

	snprintf(map, sizeof(map), "/tmp/perf-%u.map", pid);
	snprintf(dump, sizeof(dump), "/tmp/jit-%u.dump", pid);
	snprintf(info, sizeof(info), "/tmp/perfinfo-%u.map", pid);

	unsigned language = was_made_during(life, map) ? language_of_map(map) & our_languages : 0;
	bool has_dump = language && was_made_during(life, dump);
	if (!language || (has_dump && language != 1U << LANGUAGE_ERLANG))
		return;
	unlink(map);
	if (has_dump)
		unlink(dump);
	if (language == 1U << LANGUAGE_DOTNET && was_made_during(life, info))
		unlink(info);
}

/*
 * Goes by descriptors, so that no renaming and no link can lead elsewhere. A mount point is not entered,
 * as removing it fails with EBUSY. Closes `fd`.
 */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded. */
static void empty_directory(int fd, unsigned depth)
{
	DIR *list = fd < 0 || depth > MAX_DIRECTORY_DEPTH ? NULL : fdopendir(fd);

	if (!list) {
		close_fd(&fd);
		return;
	}
	for (const struct dirent *entry; (entry = readdir(list));) {
		const char *name = entry->d_name;

		if (text_equal(name, ".") || text_equal(name, "..") || unlinkat(fd, name, 0) == 0 ||
		    unlinkat(fd, name, AT_REMOVEDIR) == 0 || (errno != ENOTEMPTY && errno != EEXIST))
			continue;
		empty_directory(open_directory_at(fd, name), depth + 1);
		unlinkat(fd, name, AT_REMOVEDIR);
	}
	closedir(list);
}

void jit_leftovers_done(struct jit_leftovers *leftovers)
{
	map_each(slot, &leftovers->lives) {
		struct life *life = slot->value;

		life->ended_wall_ns = life->ended_wall_ns ?: leftovers->watched_until_wall_ns;
		if (leftovers->languages)
			remove_files_of(slot->key, *life, leftovers->languages);
		free(life);
	}
	map_done(&leftovers->lives);
	if (leftovers->directory) {
		empty_directory(leftovers->directory_fd, 0);
		rmdir(leftovers->directory);
	}
	free(leftovers->directory);
}
