#include "label/runtime_files.h"

#include <limits.h>
#include <pwd.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "base/file.h"
#include "base/text.h"
#include "label/meta_labels.h"

#define MAX_FILE_BYTES (64 * MIB)
#define MAX_SETTINGS_BYTES MIB
#define CONTAINERD_TASKS "containerd/io.containerd.runtime.v2.task"

struct search {
	int root_fd;
	const char *id;
	uid_t owner; /* of the files that are believed; 0 for anyone */
	struct labels *labels;
	bool found;
	char docker_root[PATH_MAX];
};

static const struct json_shape kubelet_label_members[] = {
	{ "io.kubernetes.container.name" },
	{ "io.kubernetes.pod.name" },
	{ "io.kubernetes.pod.namespace" },
	{ 0 },
};
static const struct json_shape docker_config_members[] = { { "Image" },
	                                                   { "Labels", kubelet_label_members },
	                                                   { 0 } };
static const struct json_shape docker_members[] = {
	{ "ID" }, { "Name" }, { "Config", docker_config_members }, { 0 }
};
static const struct json_shape docker_daemon_members[] = { { "data-root" }, { 0 } };
static const struct json_shape storage_members[] = { { "id" }, { "names" }, { "metadata" }, { 0 } };
static const struct json_shape bundle_annotation_members[] = {
	{ "io.kubernetes.cri.container-name" },
	{ "io.kubernetes.cri.container-type" },
	{ "io.kubernetes.cri.image-name" },
	{ "io.kubernetes.cri.sandbox-name" },
	{ "io.kubernetes.cri.sandbox-namespace" },
	{ "io.kubernetes.container.name" },
	{ "io.kubernetes.pod.name" },
	{ "io.kubernetes.pod.namespace" },
	{ "io.kubernetes.cri-o.ImageName" },
	{ "nerdctl/name" },
	{ 0 },
};
static const struct json_shape bundle_members[] = { { "annotations", bundle_annotation_members }, { 0 } };

static const char *either(const char *first, const char *second)
{
	return *first ? first : second;
}

static void found_container(struct search *search, const char *name, const char *image)
{
	search->found = *name && meta_labels_set_container(search->labels, name, image) == 0;
}

static void found_in_pod(struct search *search, const char *name, const char *image, const char *pod,
                         const char *namespace)
{
	found_container(search, name, image);
	if (meta_labels_set_pod(search->labels, pod, namespace) < 0 ||
	    meta_label_set(search->labels, META "pod_container_name", name) < 0 ||
	    meta_label_set(search->labels, META "pod_container_image", image) < 0)
		search->found = false;
}

/* Docker and CRI-O keep the labels that the kubelet gives a container. Returns whether there are any. */
static bool found_by_kubelet_labels(struct search *search, json_t *labels, const char *image)
{
	const char *pod = json_text(labels, "io.kubernetes.pod.name");

	if (*pod)
		found_in_pod(search, json_text(labels, "io.kubernetes.container.name"), image, pod,
		             json_text(labels, "io.kubernetes.pod.namespace"));
	return *pod;
}

static void on_docker_container(void *context, json_t *container)
{
	struct search *search = context;
	json_t *config = json_object_get(container, "Config");
	const char *image = json_text(config, "Image");

	if (text_equal(json_text(container, "ID"), search->id) &&
	    !found_by_kubelet_labels(search, json_object_get(config, "Labels"), image))
		found_container(search, path_base_name(json_text(container, "Name")), image);
}

static void on_docker_settings(void *context, json_t *settings)
{
	struct search *search = context;

	snprintf(search->docker_root, sizeof(search->docker_root), "%s", json_text(settings, "data-root"));
}

/* A pod's sandbox has no name in containerd; Docker and CRI-O call it POD. */
static void on_bundle(void *context, json_t *bundle)
{
	json_t *notes = json_object_get(bundle, "annotations");
	const char *type = json_text(notes, "io.kubernetes.cri.container-type");

	if (found_by_kubelet_labels(context, notes, json_text(notes, "io.kubernetes.cri-o.ImageName")))
		return;
	if (*type)
		found_in_pod(context,
		             text_equal(type, "sandbox")
		                     ? "POD"
		                     : json_text(notes, "io.kubernetes.cri.container-name"),
		             json_text(notes, "io.kubernetes.cri.image-name"),
		             json_text(notes, "io.kubernetes.cri.sandbox-name"),
		             json_text(notes, "io.kubernetes.cri.sandbox-namespace"));
	else
		found_container(context, json_text(notes, "nerdctl/name"), "");
}

/* The entry's metadata is JSON in a string, and keeps the first name after a rename. */
static void on_stored_container(void *context, json_t *entry)
{
	struct search *search = context;

	if (!text_equal(json_text(entry, "id"), search->id))
		return;

	scoped(json_decref) json_t *metadata = json_loads(json_text(entry, "metadata"), 0, NULL);
	const char *name = json_string_value(json_array_get(json_object_get(entry, "names"), 0)) ?: "";
	found_container(search, either(name, json_text(metadata, "name")), json_text(metadata, "image-name"));
}

/* A user's link to someone else's file is not followed into it. */
static int open_believed(const struct search *search, const char *path)
{
	scoped(close) int fd = open_regular_in_root(search->root_fd, path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || (search->owner && status.st_uid != search->owner))
		return -ENOENT;
	return take_fd(&fd);
}

/* Gives the handler the file's object, or each object of its array. Does nothing once the search is over. */
static PRINTF_LIKE(4) void read_json(struct search *search, const struct json_shape *members,
                                     json_handler *handler, const char *path_format, ...)
{
	const struct json_shape shape = { .members = members, .is_streamed = true };
	scoped_value(json_sieve_done) struct json_sieve sieve = { &shape, handler, handler, search };
	char path[PATH_MAX], block[16 * KIB];
	va_list arguments;

	va_start(arguments, path_format);
	vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);

	scoped(close) int fd = search->found ? -1 : open_believed(search, path);
	for (size_t total = 0; fd >= 0 && !search->found && total < MAX_FILE_BYTES; total += sizeof(block)) {
		ssize_t size = read(fd, block, sizeof(block));

		if (size <= 0 || !json_sieve_feed(&sieve, block, size))
			break;
	}
}

static void search_docker(struct search *search, const char *folder, const char *default_root,
                          const char *settings_path)
{
	*search->docker_root = 0;
	read_json(search, docker_daemon_members, on_docker_settings, "%s%s", folder, settings_path);
	if (*search->docker_root)
		read_json(search, docker_members, on_docker_container, "%s/containers/%s/config.v2.json",
		          search->docker_root, search->id);
	read_json(search, docker_members, on_docker_container, "%s%s/containers/%s/config.v2.json", folder,
	          default_root, search->id);
}

static void search_storage(struct search *search, const char *folder, const char *root)
{
	static const char *const drivers[] = { "overlay", "btrfs", "zfs", "vfs" };

	for (size_t i = 0; i < COUNT_OF(drivers); i++) {
		read_json(search, storage_members, on_stored_container, "%s%s/%s-containers/containers.json",
		          folder, root, drivers[i]);
		read_json(search, storage_members, on_stored_container,
		          "%s%s/%s-containers/volatile-containers.json", folder, root, drivers[i]);
	}
}

/* The settings are TOML, of which one line matters: graphroot = "PATH". */
static void search_podman(struct search *search, const char *folder, const char *default_root,
                          const char *settings_path)
{
	scoped_value(buffer_done) struct buffer settings = { 0 };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s", folder, settings_path);

	scoped(close) int fd = search->found ? -1 : open_believed(search, path);
	if (fd >= 0 && read_to_end(fd, MAX_SETTINGS_BYTES, &settings) == 0)
		for (char *rest = (char *)settings.bytes, *line; (line = strsep(&rest, "\n"));)
			if (sscanf(line, " graphroot = \"%4095[^\"]", path) == 1)
				search_storage(search, "", path);
	search_storage(search, folder, default_root);
}

static void search_system(struct search *search)
{
	static const char *const bundles[] = {
		"/run/" CONTAINERD_TASKS "/k8s.io/%s/config.json",
		"/run/" CONTAINERD_TASKS "/default/%s/config.json",
		"/run/k3s/" CONTAINERD_TASKS "/k8s.io/%s/config.json",
		"/run/k0s/" CONTAINERD_TASKS "/k8s.io/%s/config.json",
		"/var/snap/microk8s/common/run/" CONTAINERD_TASKS "/k8s.io/%s/config.json",
		"/run/containers/storage/overlay-containers/%s/userdata/config.json",
	};

	for (size_t i = 0; i < COUNT_OF(bundles); i++)
		read_json(search, bundle_members, on_bundle, bundles[i], search->id);
	search_docker(search, "", "/var/lib/docker", "/etc/docker/daemon.json");
	search_docker(search, "/var/snap/docker", "/common/var-lib-docker", "/current/config/daemon.json");
	search_podman(search, "", "/var/lib/containers/storage", "/etc/containers/storage.conf");
	search_storage(search, "", "/run/containers/storage");
}

/* Reads the host's own file: the name service would be that of our root, and may use the network. */
static void search_home(struct search *search, uid_t user)
{
	scoped(close) int fd = open_regular_in_root(search->root_fd, "/etc/passwd");
	scoped(fclose) FILE *users = fd < 0 ? NULL : fdopen(fd, "r");
	struct passwd room, *entry = NULL;
	char texts[4096];

	if (!users)
		return;
	take_fd(&fd);
	while (fgetpwent_r(users, &room, texts, sizeof(texts), &entry) == 0) {
		if (entry->pw_uid != user)
			continue;
		search->owner = user;
		search_docker(search, entry->pw_dir, "/.local/share/docker", "/.config/docker/daemon.json");
		search_podman(search, entry->pw_dir, "/.local/share/containers/storage",
		              "/.config/containers/storage.conf");
		return;
	}
}

bool runtime_files_describe(int root_fd, const char *id, uid_t user, struct labels *labels)
{
	struct search search = { .root_fd = root_fd, .id = id, .labels = labels };

	search_system(&search);
	if (!search.found && user)
		search_home(&search, user);
	return search.found;
}
