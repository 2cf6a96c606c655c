/* Sends answers, with the headers that every answer has. The request is gone afterwards. */
#pragma once

#include <event2/http.h>

#include "view/web/exchange.h"

/* One line of plain text. */
void respond_text(struct evhttp_request *http, int status, const char *text);

/* The reply, whose body it takes, or if `result` is an error, its status and message. */
void respond(struct evhttp_request *http, int result, struct reply *reply, const struct error *err);
