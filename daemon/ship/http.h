/* POST requests to one address, over a connection that is kept open. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"

/* Returns the URL without credentials, query or last slash, for logs, or NULL if it is not an HTTP URL. */
char *http_public_url(const char *url);

struct http_client;

/* A request is given up once the monotonic clock passes `*deadline_ns`, which another thread may move. */
int http_client_new(const char *base_url, const char *path, const char *content_type,
                    const _Atomic int64_t *deadline_ns, struct http_client **ret, struct error *err);
void http_client_free(struct http_client *client);

struct http_answer {
	long status; /* 0 if there was no answer */
	int64_t retry_after_ns;
	char text[256]; /* the first line of the body, or why there was no answer */
};

void http_post(struct http_client *client, const struct buffer *body, struct http_answer *ret);
