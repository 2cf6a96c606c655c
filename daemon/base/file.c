#include "base/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/descriptors.h"
#include "base/scope.h"

#define ZFS_SUPER_MAGIC 0x2fc12fc1

int read_exactly_at(int fd, void *bytes, size_t size, uint64_t offset)
{
	if (!range_fits(offset, size, INT64_MAX))
		return -ERANGE;
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(pread(fd, (char *)bytes + done, size - done, offset + done));

		if (got <= 0)
			return got < 0 ? negative_errno() : -ERANGE;
		done += got;
	}
	return 0;
}

int write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));

		if (written < 0)
			return negative_errno();
		done += written;
	}
	return 0;
}

int read_to_end(int fd, size_t limit, struct buffer *out)
{
	size_t start = out->size;

	for (;;) {
		size_t before = out->size, step = min(before - start + 4 * KIB, MIB);
		void *room = buffer_extend(out, step);
		if (!room)
			return -ENOMEM;

		ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, step));
		buffer_truncate(out, before + max(got, 0));
		if (got <= 0)
			return got < 0 ? negative_errno() : 0;
		if (out->size - start > limit) {
			buffer_truncate(out, start + limit);
			return -EFBIG;
		}
	}
}

int read_file_at(int dir_fd, const char *path, size_t limit, struct buffer *out)
{
	scoped(close) int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? open_failure() : read_to_end(fd, limit, out);
}

static int reopen_if_regular(int path_fd)
{
	struct stat status;
	char link[48];

	if (path_fd < 0 || fstat(path_fd, &status) < 0)
		return open_failure();
	if (!S_ISREG(status.st_mode))
		return -ENODEV;

	/* O_NONBLOCK: fail rather than wait for the holder of a lease. */
	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? open_failure() : fd;
}

int open_regular_at(int dir_fd, const char *path)
{
	scoped(close) int path_fd = openat(dir_fd, path, O_PATH | O_CLOEXEC);

	return reopen_if_regular(path_fd);
}

int open_regular_in_root(int root_fd, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
		                .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	scoped(close) int path_fd = syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

	/* Before Linux 5.6 a link can lead out of the root. Callers check what they get in any case. */
	if (path_fd < 0 && errno == ENOSYS)
		return open_regular_at(root_fd, path + (path[0] == '/'));
	return reopen_if_regular(path_fd);
}

struct file_stamp file_stamp_of(int fd)
{
	struct stat status;

	/* glibc's fstat() makes a call that also takes paths, which a confined process is not allowed. */
	if (fd < 0 || syscall(SYS_fstat, fd, &status) < 0)
		return (struct file_stamp){ 0 };
	return (struct file_stamp){ status.st_dev, status.st_ino, status.st_size,
		                    timespec_ns(status.st_mtim) };
}

bool file_stamp_equal(struct file_stamp a, struct file_stamp b)
{
	return memcmp(&a, &b, sizeof(a)) == 0;
}

static int64_t statx_ns(struct statx_timestamp time)
{
	return timespec_ns((struct timespec){ time.tv_sec, time.tv_nsec });
}

struct file_glance file_glance_at(int fd)
{
	struct statx status;

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &status) < 0)
		return (struct file_glance){ 0 };
	return (struct file_glance){
		{ makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino, status.stx_size,
		  statx_ns(status.stx_mtime) },
		statx_ns(status.stx_ctime),
		status.stx_nlink > 0,
	};
}

bool file_is_local(int fd)
{
	static const unsigned long types[] = { TMPFS_MAGIC,       EXT4_SUPER_MAGIC,      XFS_SUPER_MAGIC,
		                               BTRFS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
		                               ZFS_SUPER_MAGIC };
	struct statfs status;

	if (fstatfs(fd, &status) < 0)
		return false;
	for (size_t i = 0; i < COUNT_OF(types); i++)
		if ((unsigned long)status.f_type == types[i])
			return true;
	return false;
}
