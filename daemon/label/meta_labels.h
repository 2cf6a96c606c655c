/* Labels from the texts of Kubernetes objects and container runtimes. All return 0 or -ENOMEM. */
#pragma once

#include "label/json_sieve.h"
#include "profile/labels.h"

#define META "__meta_kubernetes_"

enum {
	META_MAX_VALUE_BYTES = 1024, /* a longer value is cut */
	META_MAX_ENTRIES = 128,      /* of an object's labels, and of its annotations */
};

/* Sets a label, unless the value is NULL or empty. */
int meta_label_set(struct labels *labels, const char *key, const char *value);

/*
 * Sets PREFIX_NAME and PREFIXpresent_NAME for the members of an object, as Prometheus does. Returns -E2BIG
 * after the first META_MAX_ENTRIES, if there are more.
 */
int meta_labels_set_map(struct labels *labels, const char *prefix, json_t *map);

/* Sets the labels that are known by a pod's name and namespace alone. */
int meta_labels_set_pod(struct labels *labels, const char *name, const char *namespace);

/* Sets `container`, `image`, and `version` from the image's tag. */
int meta_labels_set_container(struct labels *labels, const char *name, const char *image);

/* Sets `zone` and the node's labels, from a Node's metadata. */
int meta_labels_set_node(struct labels *labels, json_t *metadata);
