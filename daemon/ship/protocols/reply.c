/* What a collector's answer means. All of it is foreign text. */
#include "ship/protocols/reply.h"

#include <ctype.h>
#include <jansson.h>

#include "base/arith.h"
#include "base/base64.h"
#include "base/clock.h"
#include "base/text.h"
#include "rpc.pb-c.h"

DEFINE_SCOPED(json_t *, json_decref)

static const struct {
	const char *name;
	enum outcome_kind kind;
} grpc_codes[] = {
	{ "OK", OUTCOME_TAKEN },
	{ "CANCELLED", OUTCOME_RETRY },
	{ "UNKNOWN", OUTCOME_SUSPECT },
	{ "INVALID_ARGUMENT", OUTCOME_REFUSED },
	{ "DEADLINE_EXCEEDED", OUTCOME_RETRY },
	{ "NOT_FOUND", OUTCOME_RETRY },
	{ "ALREADY_EXISTS", OUTCOME_TAKEN },
	{ "PERMISSION_DENIED", OUTCOME_RETRY },
	{ "RESOURCE_EXHAUSTED", OUTCOME_RETRY },
	{ "FAILED_PRECONDITION", OUTCOME_SUSPECT },
	{ "ABORTED", OUTCOME_RETRY },
	{ "OUT_OF_RANGE", OUTCOME_RETRY },
	{ "UNIMPLEMENTED", OUTCOME_RETRY },
	{ "INTERNAL", OUTCOME_SUSPECT },
	{ "UNAVAILABLE", OUTCOME_RETRY },
	{ "DATA_LOSS", OUTCOME_RETRY },
	{ "UNAUTHENTICATED", OUTCOME_RETRY },
};

/* Copies the line's value, without the blanks around it, if the line has this name. */
static bool take_header(const char *line, size_t size, const char *name, char *out, size_t out_size)
{
	size_t at = strlen(name) + 1;

	if (size < at || strncasecmp(line, name, at - 1) != 0 || line[at - 1] != ':')
		return false;
	while (at < size && isspace((unsigned char)line[at]))
		at++;
	while (at < size && isspace((unsigned char)line[size - 1]))
		size--;
	snprintf(out, out_size, "%.*s", (int)min(size - at, out_size), line + at);
	return true;
}

void reply_add_header(struct reply *reply, const char *line, size_t size)
{
	char code[8];

	if (take_header(line, size, "grpc-status", code, sizeof(code)))
		reply->grpc_status = *code && !code[strspn(code, "0123456789")] ? (int)strtol(code, NULL, 10)
		                                                                : GRPC_UNKNOWN;
	take_header(line, size, "grpc-message", reply->grpc_message, sizeof(reply->grpc_message));
	take_header(line, size, "grpc-status-details-bin", reply->grpc_details, sizeof(reply->grpc_details));
	take_header(line, size, "content-type", reply->content_type, sizeof(reply->content_type));
}

void reply_add_body(struct reply *reply, const void *bytes, size_t size)
{
	size_t kept = min(size, sizeof(reply->body) - reply->body_size);

	if (kept)
		memcpy(reply->body + reply->body_size, bytes, kept);
	reply->body_size += kept;
}

struct cursor reply_message(const struct route *route, const struct reply *reply)
{
	struct cursor body = cursor_over(reply->body, reply->body_size);

	if (!route->grpc)
		return body;

	bool is_compressed = cursor_u8(&body);
	uint32_t size = __builtin_bswap32(cursor_u32(&body));
	return cursor_split(&body, is_compressed ? 0 : size);
}

void outcome_describe(struct outcome *outcome, const char *status, const char *words)
{
	enum {
		HEAD = 60,
		TAIL = 140
	};
	size_t length = strlen(words);

	while (length && isspace((unsigned char)words[length - 1]))
		length--;
	if (length > HEAD + TAIL)
		snprintf(outcome->text, sizeof(outcome->text), "%s: %.*s...%.*s", status, HEAD, words, TAIL,
		         words + length - TAIL);
	else
		snprintf(outcome->text, sizeof(outcome->text), "%s%s%.*s", status, length ? ": " : "",
		         (int)length, words);
	for (char *c = outcome->text; *c; c++)
		if (isspace((unsigned char)*c))
			*c = ' ';
	text_make_printable(outcome->text);
}

static int64_t delay_ns(double seconds)
{
	return seconds > 0 ? (int64_t)(min(seconds, 86400.0) * SECOND_NS) : 0;
}

static void read_retry_info(const Rpc__Any *detail, struct outcome *outcome)
{
	if (!text_ends_with(detail->type_url, "google.rpc.RetryInfo"))
		return;

	Rpc__RetryInfo *info = rpc__retry_info__unpack(NULL, detail->value.len, detail->value.data);
	if (!info)
		return;
	if (info->delay)
		outcome->retry_after_ns = delay_ns((double)info->delay->seconds + info->delay->nanos / 1e9);
	rpc__retry_info__free_unpacked(info, NULL);
}

/* `words` may be NULL. Returns whether the bytes are a google.rpc.Status. */
static bool read_status(const uint8_t *bytes, size_t size, struct buffer *words, struct outcome *outcome)
{
	Rpc__Status *status = rpc__status__unpack(NULL, size, bytes);

	if (!status)
		return false;
	if (words)
		buffer_append_text(words, status->message);
	for (size_t i = 0; i < status->n_details; i++)
		read_retry_info(status->details[i], outcome);
	rpc__status__free_unpacked(status, NULL);
	return true;
}

/* Connect and gRPC gateways answer {"message"}, and Google's APIs {"error": {"message", "details"}}. */
static bool read_json(const struct reply *reply, struct buffer *words, struct outcome *outcome)
{
	scoped(json_decref) json_t *root = json_loadb((const char *)reply->body, reply->body_size, 0, NULL);
	json_t *error = json_object_get(root, "error") ?: root;
	json_t *details = json_object_get(error, "details");
	const char *message = json_string_value(json_object_get(error, "message") ?: error);

	for (size_t i = 0; i < json_array_size(details); i++) {
		const char *delay =
			json_string_value(json_object_get(json_array_get(details, i), "retryDelay"));

		if (delay)
			outcome->retry_after_ns = delay_ns(strtod(delay, NULL));
	}
	if (message)
		buffer_append_text(words, message);
	return message;
}

static bool is_web_page(const struct reply *reply)
{
	return strcasestr(reply->content_type, "text/html") && reply->body_size && reply->body[0] != '{' &&
	       memchr(reply->body, '<', reply->body_size);
}

static void read_title(const struct reply *reply, struct buffer *words)
{
	static const char tag[] = "<title>";
	const uint8_t *title = memmem(reply->body, reply->body_size, tag, strlen(tag));

	if (!title)
		return;
	title += strlen(tag);

	const uint8_t *end = memchr(title, '<', reply->body + reply->body_size - title);
	if (end)
		buffer_append(words, title, end - title);
}

static void read_http_words(const struct reply *reply, struct buffer *words, struct outcome *outcome)
{
	if (strstr(reply->content_type, "proto") &&
	    read_status(reply->body, reply->body_size, words, outcome))
		return;
	if (is_web_page(reply))
		read_title(reply, words);
	else if (!read_json(reply, words, outcome))
		buffer_append(words, reply->body, reply->body_size);
}

static void read_grpc_words(const struct reply *reply, struct buffer *words, struct outcome *outcome)
{
	scoped_value(buffer_done) struct buffer details = { 0 };

	for (const char *c = reply->grpc_message; *c; c++) {
		char byte = *c;

		if (*c == '%' && isxdigit((unsigned char)c[1]) && isxdigit((unsigned char)c[2])) {
			byte = (char)strtol((char[]){ c[1], c[2], 0 }, NULL, 16);
			c += 2;
		}
		buffer_append(words, &byte, 1);
	}
	if (base64_decode(reply->grpc_details, &details) && details.size)
		read_status(details.bytes, details.size, NULL, outcome);
}

static enum outcome_kind http_kind(long status)
{
	switch (status) {
	case 400:
	case 422:
		return OUTCOME_REFUSED;
	case 413:
		return OUTCOME_TOO_LARGE;
	case 500:
		return OUTCOME_SUSPECT;
	default: /* about the collector, its address or the credentials, and not about this profile */
		return OUTCOME_RETRY;
	}
}

/* Pyroscope has the same words for a profile from the future. Its times sort as text. */
static bool says_too_old(const char *words)
{
	static const char time_mark[] = "(profile timestamp: ", start_mark[] = "window starts at ";
	const char *time = strstr(words, time_mark), *start = strstr(words, start_mark);

	return time && start && strcmp(time + strlen(time_mark), start + strlen(start_mark)) < 0;
}

/* It answers a profile above its burst, by default 2 MiB, as it does a busy moment, but for ever. */
static bool says_above_burst(const char *words)
{
	static const char mark[] = "exceeded while adding ";
	const char *size = strstr(words, mark);
	char *unit = NULL;

	return size && strtod(size + strlen(mark), &unit) >= 2 && text_after(unit, " MiB");
}

/* Servers give their limits and a wrong schema the status of a bad profile. */
static enum outcome_kind refine(enum outcome_kind kind, const char *words)
{
	static const struct {
		const char *words;
		enum outcome_kind kind;
	} signs[] = {
		{ "larger than max", OUTCOME_TOO_LARGE },
		{ "body too large", OUTCOME_TOO_LARGE },
		{ "exceeds the size limit", OUTCOME_TOO_LARGE },
		{ "exceeds the samples count limit", OUTCOME_TOO_LARGE },
		{ "payload size exceeds", OUTCOME_TOO_LARGE },
		{ "profiles-development-version", OUTCOME_RETRY },
		{ "unsupported Content-Encoding", OUTCOME_RETRY },
	};

	for (size_t i = 0; i < COUNT_OF(signs); i++)
		if (strcasestr(words, signs[i].words))
			return signs[i].kind;
	if (says_above_burst(words))
		return OUTCOME_TOO_LARGE;
	return says_too_old(words) ? OUTCOME_TOO_OLD : kind;
}

static void judge_grpc(const struct reply *reply, struct outcome *outcome)
{
	scoped_value(buffer_done) struct buffer words = { 0 };
	size_t code = (size_t)reply->grpc_status < COUNT_OF(grpc_codes) ? reply->grpc_status : GRPC_UNKNOWN;
	char status[32];

	outcome->kind = grpc_codes[code].kind;
	if (outcome->kind == OUTCOME_TAKEN)
		return;
	read_grpc_words(reply, &words, outcome);
	outcome->kind = refine(outcome->kind, buffer_text(&words));
	outcome->unauthenticated = code == GRPC_UNAUTHENTICATED;
	snprintf(status, sizeof(status), "gRPC %s", grpc_codes[code].name);
	outcome_describe(outcome, status, buffer_text(&words));
}

/* A login page or a server's own user interface answers 200 to anything, and stores nothing. */
static const char *false_success(const struct route *route, const struct reply *reply)
{
	if (is_web_page(reply))
		return "the answer is a web page; check the destination's kind and URL";
	if (route->grpc)
		return "the answer has no gRPC status; check the port and any proxy, or set transport to "
		       "http";
	return NULL;
}

static bool says_wants_tls(const struct reply *reply)
{
	static const char *const signs[] = {
		"HTTP request to an HTTPS server",           /* Go */
		"HTTP request was sent to HTTPS port",       /* nginx */
		"plain HTTP to an SSL-enabled server port",  /* Apache */
		"combination of host and port requires TLS", /* Tomcat */
	};

	for (size_t i = 0; i < COUNT_OF(signs); i++)
		if (memmem(reply->body, reply->body_size, signs[i], strlen(signs[i])))
			return true;
	return false;
}

static void judge_http(const struct route *route, const struct reply *reply, struct outcome *outcome)
{
	scoped_value(buffer_done) struct buffer words = { 0 };
	char status[32];

	snprintf(status, sizeof(status), "HTTP %ld", reply->status);
	if (reply->status / 100 == 2) {
		const char *doubt = false_success(route, reply);

		outcome->kind = doubt ? OUTCOME_RETRY : OUTCOME_TAKEN;
		if (doubt)
			outcome_describe(outcome, status, doubt);
		return;
	}
	if (says_wants_tls(reply)) {
		outcome->kind = OUTCOME_RETRY;
		outcome_describe(outcome, status, "the port expects TLS; start the URL with https://");
		return;
	}
	read_http_words(reply, &words, outcome);
	outcome->kind = refine(http_kind(reply->status), buffer_text(&words));
	outcome->unauthenticated = reply->status == 401;

	/* No collector answers with a page. A proxy that does may object to every request, or to this one. */
	if (outcome->kind == OUTCOME_REFUSED && is_web_page(reply))
		outcome->kind = OUTCOME_SUSPECT;

	/* Without a gRPC status it comes from a proxy, which knows nothing of the profile but its size. */
	if (route->grpc && outcome->kind != OUTCOME_TOO_LARGE)
		outcome->kind = OUTCOME_RETRY;
	outcome_describe(outcome, status, buffer_text(&words));
}

struct outcome route_judge(const struct route *route, const struct reply *reply)
{
	struct outcome outcome = { .kind = OUTCOME_RETRY };

	if (route->grpc && reply->grpc_status >= 0)
		judge_grpc(reply, &outcome);
	else if (reply->status >= 200)
		judge_http(route, reply, &outcome);
	if (route->protocol->read)
		route->protocol->read(route, reply, &outcome);
	return outcome;
}
