/* A thread that lists and watches one node's pods for good, and reports an outage once. */
#pragma once

#include "label/kubernetes_options.h"
#include "label/pod.h"

struct pod_news {
	enum pod_news_kind {
		POD_NEWS_CHANGED,
		POD_NEWS_DELETED,
		POD_NEWS_LIST_BEGINS, /* every pod follows as changed */
		POD_NEWS_LIST_ENDS,
		POD_NEWS_NODE,
		POD_NEWS_AVAILABLE,
		POD_NEWS_UNAVAILABLE,
	} kind;
	struct pod *pod;
	struct labels node_labels;
};

void pod_news_free(struct pod_news *news);
DEFINE_SCOPED(struct pod_news *, pod_news_free)

struct pod_watch;

/* Wrong options give -EINVAL. */
int pod_watch_new(const struct kubernetes_options *options, struct pod_watch **ret, struct error *err);
void pod_watch_free(struct pod_watch *watch);
DEFINE_SCOPED(struct pod_watch *, pod_watch_free)

/* Readable while there is news. */
int pod_watch_fd(const struct pod_watch *watch);

/* Never waits. Returns NULL when there is no news; otherwise it is the caller's. */
struct pod_news *pod_watch_next(struct pod_watch *watch);
