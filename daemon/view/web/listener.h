/* HTTP on one socket, within limits on a request's size and time and on the number of connections. */
#pragma once

#include <event2/event.h>
#include <event2/http.h>

struct listener;

/* Takes the listening socket. Returns NULL when out of memory. */
struct listener *listener_new(struct event_base *events, int fd,
                              void (*on_request)(struct evhttp_request *http, void *context), void *context);
void listener_free(struct listener *listener);
