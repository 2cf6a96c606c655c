#include "process/roots.h"

#include "base/scope.h"

enum {
	MAX_ROOTS = 256
};

/* The descriptors are O_PATH, so closing one never waits for its file system. */
struct root {
	int fd;
	int64_t opened_ns;
};

static bool drop_if_older(void *value, void *context)
{
	struct root *root = value;

	if (root->opened_ns >= *(int64_t *)context)
		return false;
	close(root->fd);
	free(root);
	return true;
}

void roots_sweep(struct roots *roots, int64_t now_ns)
{
	map_remove_if(&roots->by_namespace, drop_if_older, &(int64_t){ now_ns - DESCRIPTOR_HOLD_NS });
}

void roots_done(struct roots *roots)
{
	roots_sweep(roots, INT64_MAX);
	map_done(&roots->by_namespace);
}

int roots_get(const struct roots *roots, uint64_t mount_namespace)
{
	const struct root *root = map_get(&roots->by_namespace, mount_namespace);

	return root ? root->fd : -1;
}

void roots_put(struct roots *roots, uint64_t mount_namespace, int *fd)
{
	struct root *root = map_get(&roots->by_namespace, mount_namespace);

	if (*fd < 0)
		return;
	if (root) {
		close(root->fd);
	} else {
		root = roots->by_namespace.count < MAX_ROOTS ? malloc(sizeof(*root)) : NULL;
		if (!root || map_put(&roots->by_namespace, mount_namespace, root) < 0) {
			free(root);
			close_fd(fd);
			return;
		}
	}
	*root = (struct root){ take_fd(fd), monotonic_ns() };
}
