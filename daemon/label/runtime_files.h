/* What Docker, Podman, containerd and CRI-O keep on disk about a container. No runtime's socket is used. */
#pragma once

#include <sys/types.h>

#include "profile/labels.h"

/*
 * Sets container, image and version and, for a container of Kubernetes, pod and namespace. `user` runs it,
 * with a runtime of their own if that is not root. May block. Returns whether a runtime knew the container.
 */
bool runtime_files_describe(int root_fd, const char *id, uid_t user, struct labels *labels);
