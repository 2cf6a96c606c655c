/* What is kept of a Kubernetes pod. */
#pragma once

#include "label/cgroup.h"
#include "label/json_sieve.h"
#include "profile/labels.h"

/* One run of one of the pod's containers. */
struct pod_container {
	char id[CONTAINER_ID_DIGITS + 1];
	struct labels labels;
};

struct pod {
	char cgroup_uid[POD_UID_BYTES]; /* as the kubelet knows it, which differs for a static pod */
	struct labels labels;
	ARRAY(struct pod_container) containers;
	bool has_ended; /* none of its containers will run again */
};

/* The members of a Pod that pod_new() reads, and those of the Status that a watch may send instead. */
extern const struct json_shape pod_members[];

/* Returns -EINVAL for an object that is not a pod, or NULL. */
int pod_new(json_t *object, struct pod **ret, struct error *err);
void pod_free(struct pod *pod);
DEFINE_SCOPED(struct pod *, pod_free)

/* Returns NULL if the pod has no such container, or has not said so yet. */
const struct pod_container *pod_find_container(const struct pod *pod, const char *id);

/* Moves over the latest runs that `earlier` knew and that the pod's status no longer lists. */
void pod_inherit_containers(struct pod *pod, struct pod *earlier);
