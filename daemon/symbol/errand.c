#include "symbol/errand.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "symbol/reply.h"

static int duplicate(int fd, int *ret)
{
	if (fd < 0)
		return 0;
	*ret = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (*ret < 0)
		return errno == EMFILE ? -ENOBUFS : negative_errno();
	return 0;
}

int errand_new(const struct symbol_request *request, struct errand **ret)
{
	const char *path = request->path ?: "";
	scoped(errand_free) struct errand *errand = malloc(sizeof(*errand) + strlen(path) + 1);

	if (!errand)
		return -ENOMEM;
	*errand = (struct errand){
		.reply = reply_new(request->file_id, request->addresses, request->address_count),
		.asked_ns = monotonic_ns(),
		.fd = -1,
		.root_fd = -1,
		.stamp = request->stamp,
		.base = request->base,
	};
	snprintf(errand->build_id.hex, sizeof(errand->build_id.hex), "%s", request->build_id ?: "");
	memcpy(errand->path, path, strlen(path) + 1);
	if (!errand->reply)
		return -ENOMEM;

	/* The root goes first: should the file then fail, closing a directory cannot hang. */
	if (request->file_id != SYMBOL_FILE_KERNEL) {
		int r = duplicate(request->root_fd, &errand->root_fd) ?: duplicate(request->fd, &errand->fd);

		if (r < 0)
			return r;
	}
	*ret = take(errand);
	return 0;
}

void errand_free(struct errand *errand)
{
	if (!errand)
		return;
	close_fd(&errand->fd);
	close_fd(&errand->root_fd);
	symbol_reply_free(errand->reply);
	free(errand);
}
