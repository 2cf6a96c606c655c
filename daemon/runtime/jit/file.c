#include "runtime/jit/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

enum {
	TAIL_BYTES = 256,
	WINDOWS_PER_READING = 8,
	CHANGES_PER_READING = 20000,
};
#define MAX_BACKLOG_BYTES GIB

struct jit_file *jit_file_new(enum jit_file_kind kind, const char *dump_path, struct jit_dump_mapping mapping)
{
	scoped(free) struct jit_file *file = malloc(sizeof(*file));

	if (!file)
		return NULL;
	*file = (struct jit_file){ kind, dump_path ? strdup(dump_path) : NULL, mapping, .fd = -1 };
	return dump_path && !file->path ? NULL : take(file);
}

void jit_file_free(struct jit_file *file)
{
	if (!file)
		return;
	close_fd(&file->fd);
	jitdump_parser_done(&file->dump);
	jit_changes_done(&file->news.changes);
	free(file->path);
	free(file);
}

static bool is_dump(const struct jit_file *file)
{
	return file->kind == JIT_DUMP || file->kind == JIT_PARENTS_DUMP;
}

static bool is_deleted(int fd)
{
	return !file_glance_at(fd).has_name;
}

bool jit_file_is_at_hand(const struct jit_file *file)
{
	return file->fd >= 0 && (is_dump(file) || !is_deleted(file->fd));
}

void jit_file_glance(struct jit_file *file)
{
	int64_t now_ns = monotonic_ns();

	if (file->fd >= 0 && !file->is_behind &&
	    file_stamp_equal(file_glance_at(file->fd).stamp, file->stamp) &&
	    (is_dump(file) || file->was_deleted || !is_deleted(file->fd)))
		file->current_ns = now_ns;
}

/* The latest monotonic time that a file's timestamp can stand for. */
static int64_t latest_meaning_ns(int64_t file_time_ns)
{
	return saturating_add(file_time_ns, monotonic_ns() - wall_clock_ns() + FILE_CLOCK_TICK_NS);
}

static uint64_t hash_tail(const struct jit_file *file)
{
	uint8_t tail[TAIL_BYTES];
	size_t size = min(file->offset, sizeof(tail));

	return read_exactly_at(file->fd, tail, size, file->offset - size) < 0 ? 0 : hash_bytes(tail, size);
}

static void start_over(struct jit_file *file)
{
	file->news.is_reset = jit_file_exists(file);
	jit_changes_done(&file->news.changes);
	jitdump_parser_done(&file->dump);
	file->perf_map = (struct perf_map_parser){ 0 };
	file->offset = file->doubtful_bytes = 0;
	file->is_refused = false;
}

static void refuse(struct jit_file *file, int problem)
{
	start_over(file);
	file->news.problem = problem;
	file->is_refused = true;
}

static bool is_older_than_process(const struct jit_file *file)
{
	struct statx status;

	return statx(file->fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) == 0 &&
	       status.stx_mask & STATX_BTIME &&
	       latest_meaning_ns(timespec_ns((struct timespec){ status.stx_btime.tv_sec,
	                                                        status.stx_btime.tv_nsec })) < file->began_ns;
}

/* Nobody removes perf maps, and some JITs add to the one that they find. */
static void pass_over_stale_lines(struct jit_file *file, const struct jit_home *home, struct file_stamp stamp)
{
	if (!file->began_ns || latest_meaning_ns((int64_t)stamp.modified_ns) < file->began_ns)
		file->offset = file->doubtful_bytes = stamp.size;
	else if (is_older_than_process(file) && !jit_home_is_rewriting(home, file->fd))
		file->doubtful_bytes = stamp.size;
}

static int open_in_home(struct jit_file *file, const struct jit_home *home)
{
	uint32_t pid = file->kind == JIT_PERF_MAP ? home->own_pid : home->own_parent_pid;

	/* A mapping may have come down from a fork that we did not see. */
	if (file->kind == JIT_DUMP && home->own_pid &&
	    strtoul(path_base_name(file->path) + strlen("jit-"), NULL, 10) != home->own_pid)
		return -ENOENT;
	if (is_dump(file))
		return jit_home_open_mapped(home, file->path, file->mapping.inode, file->mapping.start,
		                            file->mapping.end);
	if (!file->path && (!pid || asprintf(&file->path, "/tmp/perf-%u.map", pid) < 0)) {
		file->path = NULL;
		return -ENOENT;
	}
	return jit_home_open(home, file->path);
}

/* Opens the file, or one that has taken its place. What a deleted one has said stays true. */
static void find(struct jit_file *file, const struct jit_home *home)
{
	int fd = home ? open_in_home(file, home) : -ESRCH;

	if (fd < 0) {
		file->news.problem = fd == -ENOENT || fd == -ESRCH || fd == -ENOTDIR ? 0 : fd;
		return;
	}
	close_fd(&file->fd);
	file->fd = fd;
	file->began_ns = home->began_ns;

	struct file_stamp stamp = file_stamp_of(fd);
	if (stamp.inode == file->stamp.inode && stamp.device == file->stamp.device)
		return;
	start_over(file);
	if (file->kind == JIT_PERF_MAP)
		pass_over_stale_lines(file, home, stamp);
	file->stamp = stamp;
	file->tail_hash = hash_tail(file);
}

/*
 * CPython lists each trampoline before it runs and never frees one, so no other process's line can be
 * taken for one of its own. A time outside the process's life is from another clock.
 */
static void weed(struct jit_file *file, size_t first, bool is_doubtful)
{
	struct jit_changes *changes = &file->news.changes;
	int64_t now_ns = monotonic_ns();
	size_t kept = first;

	for (size_t i = first; i < changes->count; i++) {
		struct jit_change change = changes->items[i];

		if (change.time_ns > now_ns || (file->kind == JIT_DUMP && change.time_ns < file->began_ns))
			change.time_ns = 0;
		if (!is_doubtful || (change.code && change.code->name.language == LANGUAGE_PYTHON))
			changes->items[kept++] = change;
		else
			jit_code_unref(change.code);
	}
	changes->count = kept;
}

/* Returns 1 if it has moved on, 0 if the rest is not yet written, or an error. */
static int read_window(struct jit_file *file, uint8_t *window, uint64_t file_bytes)
{
	bool is_doubtful = file->offset < file->doubtful_bytes;
	size_t size = min((is_doubtful ? file->doubtful_bytes : file_bytes) - file->offset,
	                  (uint64_t)JIT_WINDOW_BYTES);
	ssize_t count = pread(file->fd, window, size, (off_t)file->offset);
	size_t first = file->news.changes.count;

	if (count < 0)
		return negative_errno();

	int64_t taken =
		is_dump(file)
			? jitdump_parse(&file->dump, cursor_over(window, count), &file->news.changes)
			: perf_map_parse(&file->perf_map, cursor_over(window, count), &file->news.changes);
	if (taken < 0)
		return (int)taken;
	weed(file, first, is_doubtful || file->kind == JIT_PARENTS_PERF_MAP);
	file->offset += taken;
	if (is_doubtful && !taken)
		file->doubtful_bytes = file->offset;
	return taken || is_doubtful;
}

/* Returns 1 if there is more, 0 if not, or an error. */
static int read_windows(struct jit_file *file, uint64_t file_bytes)
{
	if (file->is_refused || file->offset >= file_bytes)
		return 0;
	if (file_bytes - file->offset > MAX_BACKLOG_BYTES)
		return -EFBIG;

	file->doubtful_bytes = min(file->doubtful_bytes, file_bytes);
	scoped(free) uint8_t *window = malloc(min(file_bytes - file->offset, (uint64_t)JIT_WINDOW_BYTES));
	int r = window ? 1 : -ENOMEM;

	for (int i = 0; r > 0 && i < WINDOWS_PER_READING && file->news.changes.count < CHANGES_PER_READING;
	     i++)
		r = file->offset < file_bytes ? read_window(file, window, file_bytes) : 0;
	return r;
}

static bool was_rewritten(const struct jit_file *file, struct file_stamp now)
{
	/* Whatever follows an unfinished rewrite may be the last of many. */
	if (now.size < file->stamp.size || (file->is_mid_rewrite && !file_stamp_equal(now, file->stamp)))
		return true;
	return !is_dump(file) &&
	       (hash_tail(file) != file->tail_hash ||
	        (file->offset && now.size == file->stamp.size && now.modified_ns != file->stamp.modified_ns));
}

static void read_open_file(struct jit_file *file)
{
	struct file_stamp stamp = file_stamp_of(file->fd);
	bool is_on_local_disk = file_is_local(file->fd);
	bool is_rewritten = was_rewritten(file, stamp);

	if (is_rewritten) {
		/* Lines that were passed over stay in doubt for as long as they may be the same. */
		uint64_t doubtful_bytes = hash_tail(file) == file->tail_hash && stamp.size >= file->stamp.size
		                                  ? file->doubtful_bytes
		                                  : 0;

		start_over(file);
		file->doubtful_bytes = doubtful_bytes;
	}
	file->stamp = stamp;

	int r = read_windows(file, stamp.size);
	if (r < 0)
		refuse(file, r);
	file->is_behind = r > 0;
	file->was_deleted = is_deleted(file->fd);
	file->tail_hash = hash_tail(file);

	/* What was read may be newer than the stamp from before. */
	stamp = file_stamp_of(file->fd);
	file->is_mid_rewrite = !is_dump(file) && (is_rewritten || file->is_mid_rewrite) &&
	                       (!file->offset || !file_stamp_equal(stamp, file->stamp));

	struct jit_moment *written = &file->news.written;
	written->latest_ns = monotonic_ns();
	if (is_on_local_disk)
		written->latest_ns =
			max(written->earliest_ns,
		            min(written->latest_ns, latest_meaning_ns((int64_t)stamp.modified_ns)));
	else
		close_fd(&file->fd);
}

void jit_file_read(struct jit_file *file, const struct jit_home *home)
{
	int64_t start_ns = monotonic_ns();

	file->news = (struct jit_news){ .written = { file->current_ns, start_ns } };
	if (!jit_file_is_at_hand(file))
		find(file, home);
	file->is_behind = false;
	if (file->fd >= 0)
		read_open_file(file);
	if (!file->is_behind)
		file->current_ns = start_ns;
}
