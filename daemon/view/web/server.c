#include "view/web/server.h"

#include <sys/eventfd.h>

#include "base/text.h"
#include "base/thread.h"
#include "view/web/file_api.h"
#include "view/web/html.h"
#include "view/web/libevent.h"
#include "view/web/listener.h"
#include "view/web/metrics.h"
#include "view/web/queries.h"
#include "view/web/respond.h"

struct server {
	struct server_settings settings;
	struct event_base *events;
	struct listener *listener, *metrics_listener;
	struct queries *queries; /* NULL without a store */
	int stop_fd;
	struct event *stop;
	pthread_t thread;
	bool running;
};

static const char *header(struct evhttp_request *http, const char *name)
{
	return evhttp_find_header(evhttp_request_get_input_headers(http), name);
}

static const char *raw_path(struct evhttp_request *http)
{
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(http));

	return path ? path : "";
}

static void respond_with_health(const struct server_probes *probes, struct evhttp_request *http)
{
	scoped_value(buffer_done) struct buffer line = { 0 };
	bool healthy = !probes->check_health || probes->check_health(probes->context, &line);

	respond_text(http, healthy ? 200 : 503, probes->check_health ? buffer_text(&line) : "ok");
}

static void respond_with_metrics(const struct server_probes *probes, struct evhttp_request *http)
{
	scoped_value(reply_done) struct reply reply = { .content_type =
		                                                "text/plain; version=0.0.4; charset=utf-8" };

	metrics_append_process(&reply.body);
	if (probes->append_metrics)
		probes->append_metrics(probes->context, &reply.body);
	respond(http, 0, &reply, NULL);
}

/* Responds to what needs no token, and returns whether it has. */
static bool respond_openly(const struct server *server, struct evhttp_request *http)
{
	if (evhttp_request_get_command(http) != EVHTTP_REQ_GET) {
		struct evkeyvalq *headers = evhttp_request_get_output_headers(http);

		evhttp_add_header(headers, "Allow", "GET");
		evhttp_add_header(headers, "Connection", "close");
		respond_text(http, 405, "nothing here can be changed; use GET");
	} else if (text_equal(raw_path(http), "/healthz")) {
		respond_with_health(&server->settings.probes, http);
	} else if (text_equal(raw_path(http), "/metrics")) {
		respond_with_metrics(&server->settings.probes, http);
	} else {
		return false;
	}
	return true;
}

static int check_access(const struct server *server, struct evhttp_request *http,
                        const struct request *request, struct error *err)
{
	static const char scheme[] = "Bearer ";
	const char *authorization = header(http, "Authorization");
	bool has_bearer = authorization && strncasecmp(authorization, scheme, strlen(scheme)) == 0;
	const char *given = has_bearer ? authorization + strlen(scheme) : request_text(request, "token");

	if (!address_accepts_host(&server->settings.address, header(http, "Host")))
		return error_set(err, -EPERM,
		                 "the Host header does not name this server; use its IP address, or give the "
		                 "name to --listen");
	if (!token_accepts(&server->settings.token, given))
		return error_set(
			err, -EKEYREJECTED,
			"the token is %s; use the address that 'everprof url' or 'everprof serve' prints",
			given ? "wrong" : "missing");
	return 0;
}

static int answer_without_store(const struct server_settings *settings, const struct request *request,
                                struct reply *reply, struct error *err)
{
	if (text_equal(request->path, "/")) {
		struct html_page page = { .title = settings->title,
			                  .profile = settings->profile,
			                  .served = true };

		reply->content_type = "text/html; charset=utf-8";
		return html_append_page(&page, &reply->body, err);
	}
	if (settings->profile && text_equal(request->path, "/api/v1/aggregate"))
		return answer_file_aggregate(settings->profile, request, reply, err);
	return error_set(err, -ENOENT, "there is nothing at this path; the page is at /");
}

static void on_request(struct evhttp_request *http, void *context)
{
	scoped_value(request_done) struct request request = { 0 };
	scoped_value(reply_done) struct reply reply = { 0 };
	struct server *server = context;
	struct error err;

	if (respond_openly(server, http))
		return;

	const char *encodings = header(http, "Accept-Encoding");
	request.accepts_gzip = encodings && strstr(encodings, "gzip") && !strstr(encodings, "gzip;");

	int r = request_parse(&request, raw_path(http),
	                      evhttp_uri_get_query(evhttp_request_get_evhttp_uri(http)), &err);
	if (r == 0)
		r = check_access(server, http, &request, &err);

	const struct store_route *route = r == 0 && server->queries ? store_route_find(request.path) : NULL;
	if (route) {
		queries_start(server->queries, http, route, &request);
		return;
	}
	if (r == 0)
		r = answer_without_store(&server->settings, &request, &reply, &err);
	if (r == 0)
		r = reply_compress(&reply, &request, &err);
	respond(http, r, &reply, &err);
}

static void on_metrics_request(struct evhttp_request *http, void *context)
{
	if (!respond_openly(context, http))
		respond_text(http, 404, "this address serves /healthz and /metrics alone");
}

static void on_stop(evutil_socket_t fd, short what, void *events)
{
	event_base_loopbreak(events);
}

static void *serve(void *events)
{
	event_base_dispatch(events);
	return NULL;
}

static bool set_up(struct server *server, int *fd, int *metrics_fd)
{
	const struct server_settings *settings = &server->settings;

	server->stop_fd = eventfd(0, EFD_CLOEXEC);
	libevent_set_up();
	server->events = event_base_new();
	if (server->stop_fd < 0 || !server->events)
		return false;
	server->stop = event_new(server->events, server->stop_fd, EV_READ, on_stop, server->events);
	if (!server->stop || event_add(server->stop, NULL) < 0)
		return false;
	if (settings->store_dir &&
	    !(server->queries = queries_new(server->events, settings->store_dir, settings->interval_ns)))
		return false;
	if (*fd >= 0 && !(server->listener = listener_new(server->events, take_fd(fd), on_request, server)))
		return false;
	return *metrics_fd < 0 || (server->metrics_listener = listener_new(
					   server->events, take_fd(metrics_fd), on_metrics_request, server));
}

int server_start(const struct server_settings *settings, int fd, int metrics_fd, struct server **ret,
                 struct error *err)
{
	scoped(close) int own_fd = fd, own_metrics_fd = metrics_fd;
	scoped(server_stop) struct server *server = calloc(1, sizeof(*server));

	if (!server)
		return error_no_memory(err);
	server->settings = *settings;
	if (!set_up(server, &own_fd, &own_metrics_fd))
		return error_errno(err, "starting the web server");

	int r = thread_start("http", serve, server->events, &server->thread);
	if (r < 0)
		return error_code(err, r, "starting the web server");
	server->running = true;
	*ret = take(server);
	return 0;
}

void server_set_interval(struct server *server, int64_t interval_ns)
{
	if (server->queries)
		queries_set_interval(server->queries, interval_ns);
}

void server_stop(struct server *server)
{
	if (server->running) {
		eventfd_write(server->stop_fd, 1);
		pthread_join(server->thread, NULL);
	}
	if (server->queries)
		queries_free(server->queries);
	if (server->listener)
		listener_free(server->listener);
	if (server->metrics_listener)
		listener_free(server->metrics_listener);
	if (server->stop)
		event_free(server->stop);
	if (server->events)
		event_base_free(server->events);
	close_fd(&server->stop_fd);
	free(server);
}
