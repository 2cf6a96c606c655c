#include "view/web/respond.h"

#include <event2/buffer.h>

#include "base/text.h"

static int status_of(int error)
{
	switch (-error) {
	case EINVAL:
		return 400;
	case EKEYREJECTED:
		return 401;
	case EPERM:
		return 403;
	case ENOENT:
	case ENODATA:
		return 404;
	case E2BIG:
		return 413;
	case EBUSY:
	case ESHUTDOWN:
		return 503;
	case ETIMEDOUT:
		return 504;
	default:
		return 500;
	}
}

static void send_reply(struct evhttp_request *http, int status, const char *content_type)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(http);

	evhttp_add_header(headers, "Content-Type", content_type);
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	evhttp_add_header(headers, "X-Frame-Options", "DENY");
	evhttp_add_header(headers, "Referrer-Policy", "no-referrer");
	evhttp_add_header(headers, "Cache-Control", "no-store");
	evhttp_send_reply(http, status, NULL, NULL);
}

void respond_text(struct evhttp_request *http, int status, const char *text)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(http);
	struct error line;

	snprintf(line.message, sizeof(line.message), "%s", text);
	text_make_printable(line.message);
	evbuffer_add_printf(evhttp_request_get_output_buffer(http), "%s\n", line.message);
	if (status == 401)
		evhttp_add_header(headers, "WWW-Authenticate", "Bearer");
	if (status >= 400) /* makes `go tool pprof` show the text */
		evhttp_add_header(headers, "X-Go-Pprof", "1");
	send_reply(http, status, CONTENT_TEXT);
}

static void free_body(const void *bytes, size_t size, void *context)
{
	free(context);
}

void respond(struct evhttp_request *http, int result, struct reply *reply, const struct error *err)
{
	struct buffer *body = &reply->body;

	if (result < 0) {
		respond_text(http, status_of(result), err->message);
		return;
	}
	if (body->failed || reply->file_name.failed ||
	    evbuffer_add_reference(evhttp_request_get_output_buffer(http), body->bytes, body->size, free_body,
	                           body->bytes) < 0) {
		respond_text(http, 500, "out of memory");
		return;
	}
	*body = (struct buffer){ 0 };
	if (reply->is_gzipped)
		evhttp_add_header(evhttp_request_get_output_headers(http), "Content-Encoding", "gzip");
	if (reply->file_name.size) {
		char value[320];

		snprintf(value, sizeof(value), "attachment; filename=\"%s\"", buffer_text(&reply->file_name));
		evhttp_add_header(evhttp_request_get_output_headers(http), "Content-Disposition", value);
	}
	send_reply(http, 200, reply->content_type);
}
