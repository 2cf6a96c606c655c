#include "label/meta_labels.h"

#include <ctype.h>

#include "base/text.h"

/* A copy of the whole object, with any secrets that its environment holds. */
#define LAST_APPLIED "kubectl.kubernetes.io/last-applied-configuration"

int meta_label_set(struct labels *labels, const char *key, const char *value)
{
	char bounded[META_MAX_VALUE_BYTES + 1];

	if (!value || !*value)
		return 0;
	snprintf(bounded, sizeof(bounded), "%s", value);
	return labels_set(labels, key, bounded);
}

static int set_entry(struct labels *labels, const char *prefix, const char *suffix, const char *name,
                     const char *value)
{
	char key[384]; /* Kubernetes allows names of 317 bytes */

	snprintf(key, sizeof(key), "%s%s_%s", prefix, suffix, name);
	for (char *letter = key; *letter; letter++)
		if (!isalnum((unsigned char)*letter))
			*letter = '_';
	return meta_label_set(labels, key, value);
}

int meta_labels_set_map(struct labels *labels, const char *prefix, json_t *map)
{
	size_t count = 0;

	for (void *entry = json_object_iter(map); entry; entry = json_object_iter_next(map, entry)) {
		const char *name = json_object_iter_key(entry);

		if (text_equal(name, LAST_APPLIED))
			continue;
		if (count++ == META_MAX_ENTRIES)
			return -E2BIG;
		if (set_entry(labels, prefix, "", name, json_string_value(json_object_iter_value(entry))) <
		            0 ||
		    set_entry(labels, prefix, "present", name, "true") < 0)
			return -ENOMEM;
	}
	return 0;
}

int meta_labels_set_pod(struct labels *labels, const char *name, const char *namespace)
{
	if (meta_label_set(labels, "pod", name) < 0 || meta_label_set(labels, META "pod_name", name) < 0 ||
	    meta_label_set(labels, "namespace", namespace) < 0)
		return -ENOMEM;
	return meta_label_set(labels, META "namespace", namespace);
}

/* Of [HOST[:PORT]/]NAME[:TAG][@DIGEST]. An image's bare ID has none, and `latest` tells no two apart. */
static int set_version_from_tag(struct labels *labels, const char *image)
{
	char name[META_MAX_VALUE_BYTES + 1];

	snprintf(name, sizeof(name), "%s", image);
	*strchrnul(name, '@') = 0;

	const char *colon = strchr(path_base_name(name), ':');
	if (!colon || text_after(name, "sha256:") || text_equal(colon, ":latest"))
		return 0;
	return meta_label_set(labels, "version", colon + 1);
}

int meta_labels_set_container(struct labels *labels, const char *name, const char *image)
{
	if (meta_label_set(labels, "container", name) < 0 || meta_label_set(labels, "image", image) < 0)
		return -ENOMEM;
	return set_version_from_tag(labels, image);
}

int meta_labels_set_node(struct labels *labels, json_t *metadata)
{
	json_t *map = json_object_get(metadata, "labels");

	if (meta_labels_set_map(labels, META "node_label", map) == -ENOMEM)
		return -ENOMEM;
	return meta_label_set(labels, "zone", json_text(map, "topology.kubernetes.io/zone"));
}
