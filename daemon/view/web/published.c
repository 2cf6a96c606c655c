#include "view/web/published.h"

#include <fcntl.h>
#include <limits.h>

#include "base/file.h"
#include "base/scope.h"

/* A lock of the open file, which the kernel drops when the agent ends in any way. */
static const struct flock whole_file = { .l_type = F_WRLCK, .l_whence = SEEK_SET };

int published_address_write(const char *store_dir, const struct address *address, struct error *err)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/address", store_dir);
	unlink(path);
	scoped(close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0 || dprintf(fd, "%s", address_text(address).text) < 0 ||
	    fcntl(fd, F_OFD_SETLK, &whole_file) < 0)
		return error_errno(err, "writing %s", path);
	return take_fd(&fd);
}

int published_address_read(const char *store_dir, struct address *ret, struct error *err)
{
	scoped_value(buffer_done) struct buffer text = { 0 };
	struct flock holder = whole_file;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/address", store_dir);
	scoped(close) int fd = open_regular_at(AT_FDCWD, path);
	if (fd == -EACCES)
		return error_set(err, fd, "%s is not yours to read; run this as the agent's user, with sudo",
		                 path);
	if (fd < 0 && fd != -ENOENT)
		return error_code(err, fd, "reading %s", path);
	if (fd < 0 || fcntl(fd, F_OFD_GETLK, &holder) < 0 || holder.l_type == F_UNLCK)
		return error_set(err, -ESRCH,
		                 "no agent serves the store %s; start 'everprof agent', name its --store, or "
		                 "use 'everprof serve'",
		                 store_dir);

	int r = read_to_end(fd, sizeof(struct address_text), &text);
	if (r == 0)
		r = address_parse(buffer_text(&text), ret, NULL);
	return r < 0 ? error_code(err, r, "reading %s", path) : 0;
}
