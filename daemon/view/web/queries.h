/* Requests for the store. Workers answer them, so that a long one holds up nothing else. */
#pragma once

#include <event2/event.h>
#include <event2/http.h>

#include "view/web/store_api.h"

struct queries;

/* `store_dir` is borrowed. Returns NULL when out of memory or descriptors. */
struct queries *queries_new(struct event_base *events, const char *store_dir, int64_t interval_ns);

/* From any thread. */
void queries_set_interval(struct queries *queries, int64_t interval_ns);

/* Tells those who still wait that there will be no answer. */
void queries_free(struct queries *queries);

/* Takes the request's contents, and responds sooner or later. */
void queries_start(struct queries *queries, struct evhttp_request *http, const struct store_route *route,
                   struct request *request);
