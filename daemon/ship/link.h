/* The way to one collector: its route, connection and credentials. One attempt at a time. */
#pragma once

#include "ship/credentials.h"

/* All zeros is closed. */
struct link {
	const struct destination *destination;
	struct route route;

	/* Private. */
	char *url;
	struct http_watch watch;
	struct http_client *http;
	struct credentials credentials;
};

/* The destination is borrowed. It contacts nobody, but may read a key file for its project. */
int link_open(struct link *link, const struct destination *destination, struct http_watch watch,
              struct error *err);
void link_close(struct link *link);

struct attempt {
	struct outcome outcome; /* its text holds no secret, and its wait covers Retry-After */
	int cause;              /* tells one kind of failure from another: a status, or a negative errno */
	bool overloaded;
};

/* Whatever keeps the request from an answer is OUTCOME_RETRY; its cause is -ECANCELED if the watch did. */
struct attempt link_send(struct link *link, const struct buffer *body);

/* The same for up to HTTP_MAX_AT_ONCE bodies, side by side. */
void link_send_all(struct link *link, const struct buffer *const *bodies, size_t count, struct attempt *ret);
