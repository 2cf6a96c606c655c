#include "label/containers.h"

#include <sys/epoll.h>

#include "label/cgroup.h"

struct containers {
	int news_fd;
};

int containers_new(const struct containers_options *options, struct containers **ret, struct error *err)
{
	scoped(containers_free) struct containers *containers = calloc(1, sizeof(*containers));

	if (!containers)
		return error_no_memory(err);
	containers->news_fd = epoll_create1(EPOLL_CLOEXEC);
	if (containers->news_fd < 0)
		return error_errno(err, "watching containers");
	*ret = take(containers);
	return 0;
}

void containers_free(struct containers *containers)
{
	if (!containers)
		return;
	close_fd(&containers->news_fd);
	free(containers);
}

int containers_fd(const struct containers *containers)
{
	return containers->news_fd;
}

bool containers_collect(struct containers *containers)
{
	return false;
}

void containers_notice(struct containers *containers, const char *cgroup_path)
{
}

int containers_describe(struct containers *containers, const char *cgroup_path, struct labels *labels)
{
	struct cgroup_facts facts = cgroup_facts_of_path(cgroup_path ?: "");

	if (*facts.container_id && labels_set(labels, "container_id", facts.container_id) < 0)
		return -ENOMEM;
	return CONTAINER_KNOWN;
}
