#include "cli/agent/path_notice.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/inotify.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

#define ITSELF (IN_MOVE_SELF | IN_DELETE_SELF | IN_MASK_ADD)
#define ITS_ENTRIES (IN_CREATE | IN_DELETE | IN_MOVE)
#define ITS_CONTENTS (IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB)

int path_notice_open(void)
{
	return inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

static bool watch(int fd, const char *path, uint32_t events)
{
	scoped(close) int path_fd = open(path, O_PATH | O_CLOEXEC);

	return path_fd >= 0 && file_is_local(path_fd) && inotify_add_watch(fd, path, events) >= 0;
}

static bool make_absolute(const char *path, char absolute[PATH_MAX])
{
	char here[PATH_MAX] = "";

	if (path[0] != '/' && !getcwd(here, sizeof(here)))
		return false;
	return snprintf(absolute, PATH_MAX, "%s%s%s", here, here[0] ? "/" : "", path) < PATH_MAX;
}

bool path_notice_arm(int fd, const char *path)
{
	char named[PATH_MAX], real[PATH_MAX], again[PATH_MAX];

	if (fd < 0 || !make_absolute(path, named) || !realpath(named, real))
		return false;

	size_t folder_length = path_base_name(named) - named;
	if (strncmp(named, real, folder_length) != 0 || !watch(fd, real, ITSELF | ITS_CONTENTS))
		return false;
	for (size_t length = strlen(real); length > 0; length--) {
		if (real[length - 1] != '/')
			continue;
		snprintf(again, sizeof(again), "%.*s", (int)length, real);
		if (!watch(fd, again, ITSELF | (length >= folder_length ? ITS_ENTRIES : 0)))
			return false;
	}
	/* The path may have changed while the watches were being set. */
	return realpath(named, again) && text_equal(again, real) && watch(fd, named, ITSELF | ITS_CONTENTS);
}

bool path_notice_take(int fd)
{
	char events[4096];
	bool any = false;

	while (fd >= 0 && read(fd, events, sizeof(events)) > 0)
		any = true;
	return any;
}
