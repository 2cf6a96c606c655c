/*
 * What Kubernetes and the container runtimes know about a cgroup. All functions belong to one thread
 * and none of them waits: the API server and the runtimes' files are read by other threads.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/scope.h"
#include "label/kubernetes_options.h"
#include "profile/labels.h"

/* All zeros: local files only, and no network. The texts are copied. */
struct containers_options {
	struct kubernetes_options kubernetes;
	const char *host_root; /* where the runtimes' files are; NULL for the root of process 1 */
};

enum container_state {
	CONTAINER_KNOWN,       /* the labels are all there are, or this is no container */
	CONTAINER_PENDING,     /* more may come; a pod that is never announced stays so */
	CONTAINER_UNAVAILABLE, /* an unknown pod, while the API server is down or refuses */
};

struct pod_watch_status {
	bool is_on;
	bool fails;      /* the API server is down or refuses */
	bool lacks_node; /* the node's labels have not come */
	size_t pods;     /* those of this node that have not ended */
};

struct containers;

/* Wrong options give -EINVAL. An API server that does not answer is no error. */
int containers_new(const struct containers_options *options, struct containers **ret, struct error *err);
void containers_free(struct containers *containers);
DEFINE_SCOPED(struct containers *, containers_free)

/* Readable when there is news. */
int containers_fd(const struct containers *containers);

/*
 * Takes the news, and returns whether a description may have changed. Call it when containers_fd() is
 * readable, and every few seconds besides.
 */
bool containers_collect(struct containers *containers);

struct pod_watch_status containers_watch_status(const struct containers *containers);

/* Call it when a cgroup is first seen: a runtime deletes its files with the container. */
void containers_notice(struct containers *containers, const char *cgroup_path);

/*
 * Sets those of these labels that are known, over any earlier value: container_id, container, image,
 * pod, namespace, node, host, zone, version, service_name (the pod's workload), __meta_kubernetes_*, and from
 * the pod's annotations __profile__="false" and __types__="cpu,wall". The path may be NULL.
 * Returns an enum container_state, or -ENOMEM.
 */
int containers_describe(struct containers *containers, const char *cgroup_path, struct labels *labels);
