#include "symbol/errand.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "symbol/protocol.h"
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

static int copy_query(struct errand *errand, const struct function_query *query)
{
	struct buffer *patterns = &errand->patterns;

	errand->query = QUERY_FUNCTIONS | (query->wants_inlined ? QUERY_INLINED : 0) |
	                (query->wants_near ? QUERY_NEAR : 0) | (query->only_exports ? QUERY_ONLY_EXPORTS : 0);
	for (size_t i = 0; i < query->pattern_count; i++)
		buffer_append(patterns, query->patterns[i], strlen(query->patterns[i]) + 1);
	if (patterns->size > QUERY_MAX_BYTES)
		return -E2BIG;
	buffer_append(patterns, &(uint64_t){ 0 }, sizeof(uint64_t) - patterns->size % sizeof(uint64_t));
	return patterns->failed ? -ENOMEM : 0;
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

	int copied = request->query ? copy_query(errand, request->query) : 0;
	if (copied < 0)
		return copied;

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
	buffer_done(&errand->patterns);
	free(errand);
}
