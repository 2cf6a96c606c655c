/* The HTTP server, on a thread of its own: the page, the API, /healthz and /metrics. See docs/api.md. */
#pragma once

#include "profile/profile.h"
#include "store/writer.h"
#include "view/web/address.h"
#include "view/web/token.h"

/* What the pointers point to must outlive the server, and stay as it is. */
struct server_settings {
	struct address address; /* of `fd` */
	struct token token;

	/* What is shown: a store... */
	const char *store_dir;
	int64_t interval_ns;         /* of the agent that writes it; 0 if unknown */
	struct store_writer *writer; /* for /metrics; may be NULL */

	/* ...or one profile. */
	const struct profile *profile;
	const char *title;
};

struct server;

/* Takes the listening sockets, either of which may be -1. `metrics_fd` serves /healthz and /metrics alone. */
int server_start(const struct server_settings *settings, int fd, int metrics_fd, struct server **ret,
                 struct error *err);
void server_stop(struct server *server);
DEFINE_SCOPED(struct server *, server_stop)
