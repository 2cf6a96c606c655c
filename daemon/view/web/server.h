/* The HTTP server, on a thread of its own: the page, the API, /healthz and /metrics. See docs/api.md. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"
#include "view/web/address.h"
#include "view/web/token.h"

/* An agent's part of /healthz and /metrics, which anyone may read. Called on the server's thread. */
struct server_probes {
	bool (*check_health)(void *context, struct buffer *line);
	void (*append_metrics)(void *context, struct buffer *out);
	void *context;
};

/* What the pointers point to must outlive the server, and stay as it is. */
struct server_settings {
	struct address address; /* of `fd` */
	struct token token;
	struct server_probes probes; /* all zeros if there is no agent */

	/* What is shown: a store... */
	const char *store_dir;
	int64_t interval_ns; /* of the agent that writes it; 0 if unknown */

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

/* The agent's interval has changed. From any thread. */
void server_set_interval(struct server *server, int64_t interval_ns);
