#include "label/pod.h"

#include "base/arith.h"
#include "base/log.h"
#include "base/text.h"
#include "label/meta_labels.h"
#include "label/workload.h"

#define PROFILE_ANNOTATION "everprof/profile"
#define TYPES_ANNOTATION "everprof/types"

enum {
	MAX_CONTAINERS = 128, /* runs that a status lists */
	MAX_INHERITED = 8,
	STATIC_UID_DIGITS = 32,
};

static const struct json_shape owner_members[] = { { "kind" }, { "name" }, { "controller" }, { 0 } };
static const struct json_shape metadata_members[] = {
	{ "name" },   { "generateName" }, { "namespace" },       { "uid" },
	{ "labels" }, { "annotations" },  { "resourceVersion" }, { "ownerReferences", owner_members },
	{ 0 },
};
static const struct json_shape container_members[] = { { "name" }, { "image" }, { 0 } };
static const struct json_shape spec_members[] = {
	{ "nodeName" },
	{ "containers", container_members },
	{ "initContainers", container_members },
	{ "ephemeralContainers", container_members },
	{ 0 },
};
static const struct json_shape terminated_members[] = { { "containerID" }, { 0 } };
static const struct json_shape state_members[] = { { "terminated", terminated_members }, { 0 } };
static const struct json_shape run_members[] = {
	{ "name" }, { "image" }, { "containerID" }, { "lastState", state_members }, { 0 },
};
static const struct json_shape status_members[] = {
	{ "phase" },
	{ "podIP" },
	{ "hostIP" },
	{ "containerStatuses", run_members },
	{ "initContainerStatuses", run_members },
	{ "ephemeralContainerStatuses", run_members },
	{ 0 },
};
const struct json_shape pod_members[] = {
	{ "metadata", metadata_members },
	{ "spec", spec_members },
	{ "status", status_members },
	{ "code" },
	{ "message" },
	{ 0 },
};

static const struct container_kind {
	const char *spec_key, *status_key, *is_init;
} container_kinds[] = {
	{ "containers", "containerStatuses", "false" },
	{ "initContainers", "initContainerStatuses", "true" },
	{ "ephemeralContainers", "ephemeralContainerStatuses", "false" },
};

void pod_free(struct pod *pod)
{
	if (!pod)
		return;
	array_each(container, &pod->containers)
		labels_done(&container->labels);
	array_done(&pod->containers);
	labels_done(&pod->labels);
	free(pod);
}

const struct pod_container *pod_find_container(const struct pod *pod, const char *id)
{
	array_each(container, &pod->containers)
		if (text_equal(container->id, id))
			return container;
	return NULL;
}

void pod_inherit_containers(struct pod *pod, struct pod *earlier)
{
	size_t most = pod->containers.count + MAX_INHERITED;

	array_each(container, &earlier->containers)
		if (pod->containers.count < most && !pod_find_container(pod, container->id) &&
		    array_push(&pod->containers, *container) == 0)
			container->labels = (struct labels){ 0 };
}

/* `reference` is RUNTIME://ID. An ID of another form cannot be in a cgroup's name, and is left out. */
static int add_run(struct pod *pod, const char *reference, const char *name, const char *image,
                   const struct container_kind *kind)
{
	const char *id = path_base_name(reference);

	if (strlen(id) != CONTAINER_ID_DIGITS || pod->containers.count == MAX_CONTAINERS ||
	    pod_find_container(pod, id))
		return 0;
	if (array_push(&pod->containers, (struct pod_container){ 0 }) < 0)
		return -ENOMEM;

	struct pod_container *run = &pod->containers.items[pod->containers.count - 1];
	memcpy(run->id, id, CONTAINER_ID_DIGITS);
	if (meta_labels_set_container(&run->labels, name, image) < 0 ||
	    meta_label_set(&run->labels, META "pod_container_name", name) < 0 ||
	    meta_label_set(&run->labels, META "pod_container_image", image) < 0 ||
	    meta_label_set(&run->labels, META "pod_container_id", reference) < 0)
		return -ENOMEM;
	return meta_label_set(&run->labels, META "pod_container_init", kind->is_init);
}

/* A status may name the image by its ID, or by another of its tags. */
static const char *image_of(json_t *specs, json_t *status)
{
	for (size_t i = 0; i < json_array_size(specs); i++)
		if (text_equal(json_text(json_array_get(specs, i), "name"), json_text(status, "name")))
			return json_text(json_array_get(specs, i), "image");
	return json_text(status, "image");
}

static int add_containers(struct pod *pod, json_t *object, const struct container_kind *kind)
{
	json_t *specs = json_object_get(json_object_get(object, "spec"), kind->spec_key);
	json_t *statuses = json_object_get(json_object_get(object, "status"), kind->status_key);

	for (size_t i = 0; i < min(json_array_size(statuses), (size_t)MAX_CONTAINERS); i++) {
		json_t *status = json_array_get(statuses, i);
		json_t *last = json_object_get(json_object_get(status, "lastState"), "terminated");
		const char *name = json_text(status, "name"), *image = image_of(specs, status);

		if (add_run(pod, json_text(status, "containerID"), name, image, kind) < 0 ||
		    add_run(pod, json_text(last, "containerID"), name, image, kind) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int add_identity(struct labels *labels, json_t *object)
{
	json_t *metadata = json_object_get(object, "metadata"), *status = json_object_get(object, "status");
	json_t *own = json_object_get(metadata, "labels");
	struct workload workload = workload_of_pod(metadata);
	const char *const pairs[][2] = {
		{ "service_name", workload.name },
		{ "version", json_text(own, "version") },
		{ "version", json_text(own, "app.kubernetes.io/version") },
		{ "zone", json_text(own, "topology.kubernetes.io/zone") },
		{ META "pod_uid", json_text(metadata, "uid") },
		{ META "pod_node_name", json_text(json_object_get(object, "spec"), "nodeName") },
		{ META "pod_ip", json_text(status, "podIP") },
		{ META "pod_host_ip", json_text(status, "hostIP") },
		{ META "pod_phase", json_text(status, "phase") },
		{ META "pod_controller_kind", workload.controller_kind },
		{ META "pod_controller_name", workload.controller_name },
	};

	for (size_t i = 0; i < COUNT_OF(pairs); i++)
		if (meta_label_set(labels, pairs[i][0], pairs[i][1]) < 0)
			return -ENOMEM;
	return meta_labels_set_pod(labels, json_text(metadata, "name"), json_text(metadata, "namespace"));
}

static int add_map(struct labels *labels, json_t *metadata, const char *key, const char *prefix)
{
	int r = meta_labels_set_map(labels, prefix, json_object_get(metadata, key));

	if (r == -E2BIG)
		log_warning_once("a pod in namespace %.63s has more than %d %s; relabelling sees only those",
		                 json_text(metadata, "namespace"), META_MAX_ENTRIES, key);
	return r == -E2BIG ? 0 : r;
}

/* Whoever sets the annotation to anything but true most likely means no. */
static int add_choices(struct labels *labels, json_t *annotations)
{
	const char *wish = json_text(annotations, PROFILE_ANNOTATION);
	char types[128];
	size_t length = 0;

	for (const char *letter = json_text(annotations, TYPES_ANNOTATION);
	     *letter && length < sizeof(types) - 1; letter++)
		if (*letter != ' ')
			types[length++] = *letter;
	types[length] = 0;
	if (json_object_get(annotations, PROFILE_ANNOTATION) && strcasecmp(wish, "true") != 0 &&
	    labels_set(labels, "__profile__", "false") < 0)
		return -ENOMEM;
	return meta_label_set(labels, "__types__", types);
}

/*
 * A static pod is shown by a mirror, whose annotation has the UID of the cgroup. That has no dashes, so
 * a pod that forges the annotation cannot stand in for an ordinary one.
 */
static const char *cgroup_uid_of(json_t *metadata)
{
	const char *mirrored =
		json_text(json_object_get(metadata, "annotations"), "kubernetes.io/config.mirror");

	return strlen(mirrored) == STATIC_UID_DIGITS ? mirrored : json_text(metadata, "uid");
}

static const char *find_fault(json_t *metadata)
{
	json_t *labels = json_object_get(metadata, "labels");
	json_t *annotations = json_object_get(metadata, "annotations");
	const char *uid = json_text(metadata, "uid");

	if (!*json_text(metadata, "name") || !*json_text(metadata, "namespace"))
		return "it has no name or no namespace";
	if (!*uid || strlen(uid) >= POD_UID_BYTES)
		return "its UID is missing or too long";
	if ((labels && !json_is_object(labels) && !json_is_null(labels)) ||
	    (annotations && !json_is_object(annotations) && !json_is_null(annotations)))
		return "its labels or annotations are not a map";
	return NULL;
}

int pod_new(json_t *object, struct pod **ret, struct error *err)
{
	json_t *metadata = json_object_get(object, "metadata");
	const char *fault = object ? find_fault(metadata) : "it is not JSON, or its metadata exceeds 512 KiB";
	const char *phase = json_text(json_object_get(object, "status"), "phase");

	if (fault)
		return error_set(err, -EINVAL, "%s", fault);

	scoped(pod_free) struct pod *pod = calloc(1, sizeof(*pod));
	if (!pod || add_identity(&pod->labels, object) < 0 ||
	    add_choices(&pod->labels, json_object_get(metadata, "annotations")) < 0 ||
	    add_map(&pod->labels, metadata, "labels", META "pod_label") < 0 ||
	    add_map(&pod->labels, metadata, "annotations", META "pod_annotation") < 0)
		return error_no_memory(err);
	for (size_t i = 0; i < COUNT_OF(container_kinds); i++)
		if (add_containers(pod, object, &container_kinds[i]) < 0)
			return error_no_memory(err);
	snprintf(pod->cgroup_uid, sizeof(pod->cgroup_uid), "%s", cgroup_uid_of(metadata));
	pod->has_ended = text_equal(phase, "Succeeded") || text_equal(phase, "Failed");
	*ret = take(pod);
	return 0;
}
