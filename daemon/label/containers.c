#include "label/containers.h"

#include <sys/epoll.h>

#include "base/log.h"
#include "base/text.h"
#include "label/meta_labels.h"
#include "label/pod_table.h"
#include "label/pod_watch.h"
#include "label/runtime_cache.h"

/* How long the kubelet may take to put a new container into its pod's status. */
#define STATUS_DELAY_NS (10 * SECOND_NS)

enum {
	MAX_NEWS_AT_ONCE = 1024
};

struct containers {
	int news_fd;
	struct runtime_cache *runtimes;
	struct pod_watch *watch; /* NULL without Kubernetes */
	struct pod_table pods;
	struct labels own_node, node; /* from the options, and from the API server */
	bool is_unavailable, has_node;
	int64_t next_sweep_ns;
};

static int listen_to(struct containers *containers, int fd, struct error *err)
{
	if (epoll_ctl(containers->news_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN }) < 0)
		return error_errno(err, "watching containers");
	return 0;
}

static int start_watch(struct containers *containers, const struct kubernetes_options *options,
                       struct error *err)
{
	int r = pod_watch_new(options, &containers->watch, err);

	if (r < 0)
		return r;

	/* In a pod, the kernel gives the pod's name for the host's. */
	bool in_pod = text_equal(options->server, KUBERNETES_IN_CLUSTER);
	if (labels_set(&containers->own_node, "host", in_pod ? options->node : NULL) < 0 ||
	    labels_set(&containers->own_node, "node", options->node) < 0 ||
	    labels_set(&containers->own_node, META "node_name", options->node) < 0)
		return error_no_memory(err);
	return listen_to(containers, pod_watch_fd(containers->watch), err);
}

int containers_new(const struct containers_options *options, struct containers **ret, struct error *err)
{
	scoped(containers_free) struct containers *containers = calloc(1, sizeof(*containers));

	if (!containers)
		return error_no_memory(err);
	containers->news_fd = epoll_create1(EPOLL_CLOEXEC);
	if (containers->news_fd < 0)
		return error_errno(err, "watching containers");

	int r = runtime_cache_new(options->host_root, &containers->runtimes, err);
	if (r == 0)
		r = listen_to(containers, runtime_cache_fd(containers->runtimes), err);
	if (r == 0 && options->kubernetes.server)
		r = start_watch(containers, &options->kubernetes, err);
	if (r == 0)
		*ret = take(containers);
	return r;
}

void containers_free(struct containers *containers)
{
	if (!containers)
		return;
	pod_watch_free(containers->watch);
	runtime_cache_free(containers->runtimes);
	pod_table_done(&containers->pods);
	labels_done(&containers->own_node);
	labels_done(&containers->node);
	close_fd(&containers->news_fd);
	free(containers);
}

int containers_fd(const struct containers *containers)
{
	return containers->news_fd;
}

static void apply_news(struct containers *containers, struct pod_news *news, int64_t now_ns)
{
	switch (news->kind) {
	case POD_NEWS_CHANGED:
	case POD_NEWS_DELETED:
		if (pod_table_put(&containers->pods, take(news->pod), news->kind == POD_NEWS_DELETED,
		                  now_ns) == -ENOSPC)
			log_warning_once(
				"Kubernetes: this node has more than %d pods; the others are left out",
				POD_TABLE_MAX_PODS);
		break;
	case POD_NEWS_LIST_BEGINS:
		pod_table_begin_listing(&containers->pods);
		break;
	case POD_NEWS_LIST_ENDS:
		pod_table_end_listing(&containers->pods, now_ns);
		break;
	case POD_NEWS_NODE:
		labels_done(&containers->node);
		containers->node = news->node_labels;
		containers->has_node = true;
		news->node_labels = (struct labels){ 0 };
		break;
	case POD_NEWS_AVAILABLE:
	case POD_NEWS_UNAVAILABLE:
		containers->is_unavailable = news->kind == POD_NEWS_UNAVAILABLE;
		break;
	}
}

bool containers_collect(struct containers *containers)
{
	int64_t now_ns = monotonic_ns();
	bool changed = runtime_cache_collect(containers->runtimes, now_ns);

	for (int i = 0; containers->watch && i < MAX_NEWS_AT_ONCE; i++) {
		scoped(pod_news_free) struct pod_news *news = pod_watch_next(containers->watch);

		if (!news)
			break;
		apply_news(containers, news, now_ns);
		changed = true;
	}
	if (now_ns >= containers->next_sweep_ns) {
		containers->next_sweep_ns = now_ns + MINUTE_NS;
		pod_table_sweep(&containers->pods, now_ns);
	}
	return changed;
}

struct pod_watch_status containers_watch_status(const struct containers *containers)
{
	return (struct pod_watch_status){
		.is_on = containers->watch,
		.fails = containers->is_unavailable,
		.lacks_node = containers->watch && !containers->has_node,
		.pods = containers->pods.by_uid.count - containers->pods.gone_count,
	};
}

void containers_notice(struct containers *containers, const char *cgroup_path)
{
	struct cgroup_nesting nesting = cgroup_nesting_of_path(cgroup_path ?: "");

	for (size_t i = 0; i < nesting.count; i++)
		runtime_cache_get(containers->runtimes, nesting.levels[i].id, nesting.user, monotonic_ns());
}

/* The innermost container that a runtime knows gives the names. */
static int describe_from_files(struct containers *containers, const struct cgroup_nesting *nesting,
                               int64_t now_ns, struct labels *labels)
{
	for (size_t i = nesting->count; i-- > 0;) {
		const struct runtime_facts *facts =
			runtime_cache_get(containers->runtimes, nesting->levels[i].id, nesting->user, now_ns);

		if (facts->is_being_read)
			return CONTAINER_PENDING;
		if (facts->labels.count)
			return labels_set_all(labels, &facts->labels) < 0 ? -ENOMEM : CONTAINER_KNOWN;
	}
	return CONTAINER_KNOWN;
}

/* The pod's labels come last, since its version counts for more than an image's tag. */
static int describe_in_pod(struct containers *containers, const struct pod *pod,
                           const struct cgroup_container *level, int64_t now_ns, struct labels *labels)
{
	const struct pod_container *container = pod_find_container(pod, level->id);
	const struct runtime_facts *facts = runtime_cache_get(containers->runtimes, level->id, 0, now_ns);

	if (labels_set_all(labels, container ? &container->labels : &facts->labels) < 0 ||
	    labels_set_all(labels, &pod->labels) < 0)
		return -ENOMEM;

	/* A pod's sandbox is never in its status, and may have no file either. */
	bool is_named = container || facts->labels.count;
	return !is_named && *level->id && now_ns - facts->first_asked_ns < STATUS_DELAY_NS ? CONTAINER_PENDING
	                                                                                   : CONTAINER_KNOWN;
}

static bool is_in_pod(const struct cgroup_nesting *nesting)
{
	for (size_t i = 0; i < nesting->count; i++)
		if (*nesting->levels[i].pod_uid)
			return true;
	return false;
}

static int add_container_id(const struct cgroup_nesting *nesting, struct labels *labels)
{
	for (size_t i = nesting->count; i-- > 0;)
		if (*nesting->levels[i].id)
			return labels_set(labels, "container_id", nesting->levels[i].id);
	return 0;
}

int containers_describe(struct containers *containers, const char *cgroup_path, struct labels *labels)
{
	struct cgroup_nesting nesting = cgroup_nesting_of_path(cgroup_path ?: "");
	int64_t now_ns = monotonic_ns();

	if (add_container_id(&nesting, labels) < 0 || labels_set_all(labels, &containers->own_node) < 0 ||
	    labels_set_all(labels, &containers->node) < 0)
		return -ENOMEM;

	/* Of nested clusters, one is ours. The outermost pod counts, as the names below it are its own
	 * choice. */
	for (size_t i = 0; i < nesting.count; i++) {
		const struct pod *pod = pod_table_find(&containers->pods, &nesting.levels[i], now_ns);

		if (pod)
			return describe_in_pod(containers, pod, &nesting.levels[i], now_ns, labels);
	}

	int state = describe_from_files(containers, &nesting, now_ns, labels);
	if (state < 0 || !containers->watch || !is_in_pod(&nesting))
		return state;
	return containers->is_unavailable ? CONTAINER_UNAVAILABLE : CONTAINER_PENDING;
}
