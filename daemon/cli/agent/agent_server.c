#include "cli/agent/agent_server.h"

#include "base/log.h"
#include "base/text.h"
#include "store/memory.h"
#include "view/web/directions.h"
#include "view/web/published.h"

#define DEFAULT_LISTEN "127.0.0.1:7319"

struct agent_server {
	struct address address, metrics_address;
	int fd, metrics_fd, published_fd;
	struct server *running;
};

static int option_address(const char *value, void *field, struct error *err)
{
	*(const char **)field = value;
	return text_equal(value, "none") ? 0 : address_parse(value, &(struct address){ 0 }, err);
}

const struct option listen_options[] = {
	{ "listen", 0, "HOST:PORT", "Where to serve the page and the API, or none (" DEFAULT_LISTEN ")",
	  option_address, offsetof(struct listen_settings, listen) },
	{ "metrics-listen", 0, "HOST:PORT", "Also serve /healthz and /metrics alone here", option_address,
	  offsetof(struct listen_settings, metrics_listen) },
	{ 0 },
};

static int listen_unless_none(const char *text, struct address *ret_address, int *ret_fd, struct error *err)
{
	if (!text || text_equal(text, "none"))
		return 0;

	int r = address_parse(text, ret_address, err);
	if (r == 0)
		r = address_listen(ret_address, err);
	if (r < 0)
		return r;
	*ret_fd = r;
	return 0;
}

/* Any user can take the default port, and must not be able to stop the profiling by that. */
static int listen_by_default(struct agent_server *server, struct error *err)
{
	if (listen_unless_none(DEFAULT_LISTEN, &server->address, &server->fd, err) == 0)
		return 0;
	log_warning("%s is not free, so the page gets another port; --listen chooses one", DEFAULT_LISTEN);
	return listen_unless_none("127.0.0.1:0", &server->address, &server->fd, err);
}

int agent_server_new(const struct listen_settings *settings, struct agent_server **ret, struct error *err)
{
	scoped(agent_server_free) struct agent_server *server = malloc(sizeof(*server));

	if (!server)
		return error_no_memory(err);
	*server = (struct agent_server){ .fd = -1, .metrics_fd = -1, .published_fd = -1 };

	int r = listen_unless_none(settings->metrics_listen, &server->metrics_address, &server->metrics_fd,
	                           err);
	if (r == 0)
		r = settings->listen
		            ? listen_unless_none(settings->listen, &server->address, &server->fd, err)
		            : listen_by_default(server, err);
	if (r == 0)
		*ret = take(server);
	return r;
}

/* The token is shown to a person, and kept out of logs. */
static void announce(const struct server_settings *settings)
{
	struct address reached = address_for_clients(&settings->address);

	if (!isatty(STDERR_FILENO) || log_current_format() != LOG_FORMAT_TEXT) {
		log_info("the page is at http://%s/; 'everprof url' prints that with its token",
		         address_text(&reached).text);
		return;
	}
	fputs("everprof: the page is at ", stderr);
	directions_print_url(stderr, &settings->address, &settings->token);
	if (directions_seem_remote())
		directions_print_tunnel(stderr, &settings->address);
}

/* A full disk must not keep the agent from starting. */
static bool found_no_room(int result, const struct error *err)
{
	if (result != -ENOSPC && result != -EDQUOT)
		return false;
	log_warning("'everprof url' will not work until the next start: %s", err->message);
	return true;
}

static int find_token(const char *store_dir, struct token *ret, struct error *err)
{
	int r = store_is_in_memory(store_dir) ? error_set(err, -ENOSPC, "the store is in memory")
	                                      : token_read_or_create(store_dir, ret, err);

	return found_no_room(r, err) ? token_generate(ret, err) : r;
}

int agent_server_start(struct agent_server *server, const char *store_dir, struct server_probes probes,
                       int64_t interval_ns, struct error *err)
{
	bool has_page = server->fd >= 0, has_metrics = server->metrics_fd >= 0;
	struct server_settings settings = {
		.address = server->address,
		.store_dir = has_page ? store_dir : NULL,
		.interval_ns = interval_ns,
		.probes = probes,
	};
	int r = has_page ? find_token(store_dir, &settings.token, err) : 0;

	if (r == 0 && (has_page || has_metrics))
		r = server_start(&settings, take_fd(&server->fd), take_fd(&server->metrics_fd),
		                 &server->running, err);
	if (r < 0)
		return r;
	if (has_metrics)
		log_info("the metrics are at http://%s/metrics", address_text(&server->metrics_address).text);
	if (!has_page)
		return 0;
	if (!store_is_in_memory(store_dir)) {
		server->published_fd = published_address_write(store_dir, &server->address, err);
		if (server->published_fd < 0 && !found_no_room(server->published_fd, err))
			return server->published_fd;
	}
	announce(&settings);
	return 0;
}

void agent_server_set_interval(struct agent_server *server, int64_t interval_ns)
{
	if (server->running)
		server_set_interval(server->running, interval_ns);
}

void agent_server_free(struct agent_server *server)
{
	close_fd(&server->published_fd);
	if (server->running)
		server_stop(server->running);
	close_fd(&server->fd);
	close_fd(&server->metrics_fd);
	free(server);
}
