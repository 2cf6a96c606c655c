/* HTTP requests on a destination's behalf, with its TLS files, proxy and timeouts. */
#pragma once

#include "ship/destination.h"

/* Asked about once a second while a request is under way; true ends it. May be all zeros. */
struct http_watch {
	bool (*should_abort)(void *context);
	void *context;
};

enum http_peer {
	HTTP_COLLECTOR,
	HTTP_GRPC_COLLECTOR,
	HTTP_TOKEN_SERVICE, /* gets no client certificate, and may have a public CA beside ca_file */
	HTTP_PLATFORM,      /* the same, and never through a proxy */
};

enum {
	HTTP_MAX_AT_ONCE = 8
};

/* Keeps its connections open between requests, until one of the TLS files changes. */
struct http_client;

/* The destination is borrowed. Returns NULL when out of memory. */
struct http_client *http_client_new(const struct destination *destination, enum http_peer peer,
                                    struct http_watch watch);
void http_client_free(struct http_client *client);
DEFINE_SCOPED(struct http_client *, http_client_free)

struct http_request {
	const char *url;
	const char *const *headers; /* ends with NULL */
	const struct buffer *body;  /* NULL makes it a GET */
};

struct http_answer {
	struct reply reply;
	int64_t retry_after_ns;
	size_t received_bytes;
	struct buffer *whole_body; /* set it first, to get up to 64 KiB */
};

/*
 * Fills in as much of the answer as came. Returns 0 if that was all of it, -ECANCELED if the watch
 * ended it, or another error, whose message holds no secret.
 */
int http_perform(struct http_client *client, const struct http_request *request, struct http_answer *answer,
                 struct error *err);

/* One of several requests, with what http_perform() would give for it. */
struct http_exchange {
	struct http_request request;
	struct http_answer answer;
	int result;
	struct error err;
};

/* Makes up to HTTP_MAX_AT_ONCE requests side by side, and returns when all have ended. */
void http_perform_all(struct http_client *client, struct http_exchange *exchanges, size_t count);
