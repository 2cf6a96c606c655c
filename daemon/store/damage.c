#include "store/damage.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "base/log.h"
#include "base/scope.h"
#include "store/directory.h"

#define LOG_NAME STORE_DATABASE_NAME "-wal"
#define LOG_INDEX_NAME STORE_DATABASE_NAME "-shm"

enum {
	MAX_SET_ASIDE = 4,
	LOCK_WAIT_MS = 200,
};

/* Or -1 if there is no such file. */
static off_t size_of(const char *dir, const char *name)
{
	char path[PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s/%s", dir, name);
	return lstat(path, &status) < 0 ? -1 : status.st_size;
}

bool damage_spared_log_index(const char *dir)
{
	return size_of(dir, STORE_LOCK_NAME) >= 0 && size_of(dir, LOG_INDEX_NAME) >= 0;
}

/* In this order, since a new database gets its first page before it gets a log. */
bool damage_emptied_database(const char *dir)
{
	return size_of(dir, LOG_NAME) > 0 && size_of(dir, STORE_DATABASE_NAME) == 0;
}

/* A lock of the open file, so that it holds between threads. It is apart from the writer's flock(). */
static int lock_briefly(int fd, short type)
{
	const struct flock whole_file = { .l_type = type, .l_whence = SEEK_SET };

	for (int waited_ms = 0; fcntl(fd, F_OFD_SETLK, &whole_file) < 0; waited_ms++) {
		if (errno != EAGAIN || waited_ms == LOCK_WAIT_MS)
			return negative_errno();
		usleep(1000);
	}
	return 0;
}

int damage_pin_files(const char *dir)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" STORE_LOCK_NAME, dir);
	scoped(close) int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return fd < 0 || lock_briefly(fd, F_RDLCK) < 0 ? -1 : take_fd(&fd);
}

static int make_folder(int dir_fd, char *ret_name, size_t name_size)
{
	for (int number = 1; number <= MAX_SET_ASIDE; number++) {
		snprintf(ret_name, name_size, STORE_DAMAGED_PREFIX "%d", number);
		if (mkdirat(dir_fd, ret_name, 0700) == 0)
			return 0;
		if (errno != EEXIST)
			return negative_errno();
	}
	return -EMLINK;
}

/* All or none. After a kill midway, no log is left without its database, nor a database without its mark. */
static int move_files(int dir_fd, const char *folder)
{
	static const char *const names[] = { LOG_NAME, STORE_DATABASE_NAME "-journal", STORE_DATABASE_NAME,
		                             LOG_INDEX_NAME };
	scoped(close) int folder_fd = openat(dir_fd, folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (folder_fd >= 0 &&
		    (renameat(dir_fd, names[i], folder_fd, names[i]) == 0 || errno == ENOENT))
			continue;

		int r = negative_errno();
		while (i-- > 0)
			renameat(folder_fd, names[i], dir_fd, names[i]);
		return r;
	}
	return 0;
}

static int move_to_new_folder(const char *dir, int lock_fd, char *ret_name, size_t name_size)
{
	scoped(close) int dir_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int r = dir_fd < 0 ? negative_errno() : make_folder(dir_fd, ret_name, name_size);

	if (r < 0)
		return r;
	r = lock_briefly(lock_fd, F_WRLCK) ?: move_files(dir_fd, ret_name);
	(void)lock_briefly(lock_fd, F_UNLCK);
	if (r < 0)
		unlinkat(dir_fd, ret_name, AT_REMOVEDIR);
	return r;
}

int damage_set_aside(const char *dir, int lock_fd, struct error *err)
{
	struct error damage = *err;
	char name[32], *remedy = strstr(damage.message, DAMAGE_REMEDY);
	int r = move_to_new_folder(dir, lock_fd, name, sizeof(name));

	if (remedy)
		*remedy = 0;
	if (r == -EMLINK)
		return error_set(err, r,
		                 "%s, and %d are set aside already; check the disk, and remove "
		                 "%s/" STORE_DAMAGED_PREFIX "*",
		                 damage.message, MAX_SET_ASIDE, dir);
	if (r < 0)
		return error_code(err, r, "%s, and cannot be set aside", damage.message);
	log_warning("%s; it is kept in %s/%s, and a new one begins", damage.message, dir, name);
	return 0;
}
