#include "view/web/listener.h"

#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	MAX_HEADER_BYTES = 16 * 1024, /* the request's line included */
	MAX_UNREAD_BYTES = 2 * MAX_HEADER_BYTES,
	SILENCE_SECONDS = 10,

	/* libevent does not count connections, but it counts events: one for a socket, one for its timeout.
	 */
	MAX_EVENTS = 2 * 128,
};

static const struct timeval pause_length = { .tv_usec = 100 * 1000L };

struct listener {
	struct event_base *events;
	struct evhttp *http;
	struct evconnlistener *acceptor; /* owned by `http` */
	struct event *resume;
};

static bool is_crowded(const struct listener *listener)
{
	return event_base_get_num_events(listener->events, EVENT_BASE_COUNT_ADDED) >= MAX_EVENTS;
}

static void resume_when_possible(evutil_socket_t fd, short what, void *context)
{
	struct listener *listener = context;

	if (is_crowded(listener))
		evtimer_add(listener->resume, &pause_length);
	else
		evconnlistener_enable(listener->acceptor);
}

/* Any user can connect, and must not use up the descriptors that profiling needs. */
static struct bufferevent *admit(struct event_base *events, void *context)
{
	struct listener *listener = context;
	struct bufferevent *connection = bufferevent_socket_new(events, -1, 0);

	if (connection)
		bufferevent_setwatermark(connection, EV_READ, 0, MAX_UNREAD_BYTES);
	if (is_crowded(listener)) {
		evconnlistener_disable(listener->acceptor);
		evtimer_add(listener->resume, &pause_length);
	}
	return connection;
}

/* Out of descriptors, the socket stays readable: wait rather than spin. */
static void wait_after_failed_accept(struct evconnlistener *acceptor, void *context)
{
	usleep(pause_length.tv_usec);
}

struct listener *listener_new(struct event_base *events, int fd,
                              void (*on_request)(struct evhttp_request *http, void *context), void *context)
{
	struct listener *listener = calloc(1, sizeof(*listener));
	struct evhttp_bound_socket *bound = NULL;

	if (listener) {
		*listener = (struct listener){ .events = events, .http = evhttp_new(events) };
		listener->resume = evtimer_new(events, resume_when_possible, listener);
		if (listener->http && listener->resume)
			bound = evhttp_accept_socket_with_handle(listener->http, fd);
	}
	if (!bound) {
		close(fd);
		if (listener)
			listener_free(listener);
		return NULL;
	}
	listener->acceptor = evhttp_bound_socket_get_listener(bound);
	evconnlistener_set_error_cb(listener->acceptor, wait_after_failed_accept);
	evhttp_set_max_headers_size(listener->http, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(listener->http, 0);
	evhttp_set_timeout(listener->http, SILENCE_SECONDS);
	evhttp_set_bevcb(listener->http, admit, listener);
	evhttp_set_gencb(listener->http, on_request, context);
	return listener;
}

void listener_free(struct listener *listener)
{
	if (listener->resume)
		event_free(listener->resume);
	if (listener->http)
		evhttp_free(listener->http);
	free(listener);
}
