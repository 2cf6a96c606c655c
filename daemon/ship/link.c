#include "ship/link.h"

#include "base/arith.h"
#include "base/text.h"
#include "ship/url.h"

enum {
	HTTP_TOO_MANY_REQUESTS = 429,
	GRPC_RESOURCE_EXHAUSTED = 8,
};

int link_open(struct link *link, const struct destination *destination, struct http_watch watch,
              struct error *err)
{
	scoped(free) char *project = NULL;
	struct route route;
	int r = 0;

	if (destination->service_account_file && !destination->project)
		r = oauth_key_project(destination->service_account_file, &project, err);
	if (r < 0 || (r = destination_route(destination, project, &route, err)) < 0)
		return r;
	*link = (struct link){
		.destination = destination,
		.route = route,
		.url = url_with_path(destination->url, route.path),
		.watch = watch,
		.http = http_client_new(destination, route.grpc ? HTTP_GRPC_COLLECTOR : HTTP_COLLECTOR,
		                        watch),
	};
	if (link->url && link->http)
		return 0;
	link_close(link);
	return error_no_memory(err);
}

void link_close(struct link *link)
{
	http_client_free(link->http);
	credentials_done(&link->credentials);
	free(link->url);
	*link = (struct link){ 0 };
}

/* Fails if no request could be made. */
static int post(struct link *link, struct http_exchange *exchanges, size_t count, struct error *err)
{
	const struct destination *destination = link->destination;
	scoped_value(buffer_done) struct buffer tenant = { 0 };
	scoped(free) const char **headers =
		calloc(ROUTE_MAX_HEADERS + destination->headers.count + 3, sizeof(*headers));
	const char **next = headers;

	if (destination->tenant)
		buffer_printf(&tenant, "%s: %s", destination->protocol->tenant_header, destination->tenant);
	if (!headers || tenant.failed)
		return error_no_memory(err);

	int r = credentials_refresh(&link->credentials, destination, link->watch, err);
	if (r < 0)
		return r;
	for (const char *const *header = link->route.headers; *header; header++)
		*next++ = *header;
	array_each(header, &destination->headers)
		*next++ = *header;
	if (tenant.size)
		*next++ = buffer_text(&tenant);
	if (link->credentials.header.size)
		*next = buffer_text(&link->credentials.header);
	for (size_t i = 0; i < count; i++)
		exchanges[i].request.headers = headers;
	http_perform_all(link->http, exchanges, count);
	return 0;
}

static struct attempt judge(struct link *link, const struct http_exchange *exchange)
{
	const struct reply *reply = &exchange->answer.reply;
	int r = exchange->result;

	/* A status counts even if the rest of the answer is cut off: the collector has decided. */
	struct attempt attempt = {
		.outcome = route_judge(&link->route, reply),
		.cause = reply->grpc_status > 0 ? reply->grpc_status : (int)reply->status,
		.overloaded = reply->status == HTTP_TOO_MANY_REQUESTS ||
		              reply->grpc_status == GRPC_RESOURCE_EXHAUSTED,
	};
	struct outcome *outcome = &attempt.outcome;

	if (r < 0 && (link->route.grpc ? reply->grpc_status < 0 : !reply->status)) {
		*outcome = (struct outcome){ OUTCOME_RETRY };
		snprintf(outcome->text, sizeof(outcome->text), "%s", exchange->err.message);
		attempt.cause = r;
	}
	outcome->retry_after_ns = max(outcome->retry_after_ns, exchange->answer.retry_after_ns);
	credentials_redact(&link->credentials, link->destination, outcome->text);
	text_make_printable(outcome->text);
	if (outcome->unauthenticated)
		oauth_done(&link->credentials.oauth);
	return attempt;
}

void link_send_all(struct link *link, const struct buffer *const *bodies, size_t count, struct attempt *ret)
{
	struct http_exchange exchanges[HTTP_MAX_AT_ONCE];
	struct error err;

	for (size_t i = 0; i < count; i++)
		exchanges[i] = (struct http_exchange){ { link->url, .body = bodies[i] }, { REPLY_INIT } };

	int r = post(link, exchanges, count, &err);
	for (size_t i = 0; i < count; i++) {
		if (r < 0) {
			exchanges[i].result = r;
			exchanges[i].err = err;
		}
		ret[i] = judge(link, &exchanges[i]);
	}
}

struct attempt link_send(struct link *link, const struct buffer *body)
{
	struct attempt attempt;

	link_send_all(link, &body, 1, &attempt);
	return attempt;
}
