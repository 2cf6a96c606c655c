/* The agent's web server: --listen and --metrics-listen. */
#pragma once

#include "cli/options.h"
#include "view/web/server.h"

/* NULL stands for the default. */
struct listen_settings {
	const char *listen, *metrics_listen;
};

/* For a struct listen_settings. */
extern const struct option listen_options[];

struct agent_server;

/* Takes the addresses, so that one in use is found before anything else starts. Answers nothing yet. */
int agent_server_new(const struct listen_settings *settings, struct agent_server **ret, struct error *err);

/* Starts to answer, and says where. */
int agent_server_start(struct agent_server *server, const char *store_dir, struct server_probes probes,
                       int64_t interval_ns, struct error *err);

void agent_server_set_interval(struct agent_server *server, int64_t interval_ns);

void agent_server_free(struct agent_server *server);
DEFINE_SCOPED(struct agent_server *, agent_server_free)
