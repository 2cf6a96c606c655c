#include "ship/http.h"

#include <curl/curl.h>
#include <fcntl.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define DEFAULT_CONNECT_TIMEOUT_NS (10 * SECOND_NS)
#define DEFAULT_TIMEOUT_NS (30 * SECOND_NS)
#define MAX_WHOLE_BODY_BYTES (64 * KIB)

/* Of headers and body together. libcurl keeps all headers, and some versions without a limit. */
#define MAX_ANSWER_BYTES (256 * KIB)

enum {
	TLS_FILES = 3,
	CURL_8 = 0x080000,
};

DEFINE_SCOPED(struct curl_slist *, curl_slist_free_all)

struct http_client {
	const struct destination *destination;
	enum http_peer peer;
	struct http_watch watch;
	CURL *curl;
	struct file_stamp stamps[TLS_FILES];
	char failure[CURL_ERROR_SIZE];
};

struct http_client *http_client_new(const struct destination *destination, enum http_peer peer,
                                    struct http_watch watch)
{
	struct http_client *client = malloc(sizeof(*client));

	if (client)
		*client = (struct http_client){ destination, peer, watch };
	return client;
}

void http_client_free(struct http_client *client)
{
	if (client)
		curl_easy_cleanup(client->curl);
	free(client);
}

/* Returns what a callback returns: anything but the size ends the transfer. */
static size_t count_received(struct http_answer *answer, size_t size)
{
	answer->received_bytes += size;
	return answer->received_bytes <= MAX_ANSWER_BYTES ? size : 0;
}

static size_t on_header(char *line, size_t size, size_t count, void *context)
{
	struct http_answer *answer = context;

	reply_add_header(&answer->reply, line, size * count);
	return count_received(answer, size * count);
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
	struct http_answer *answer = context;

	reply_add_body(&answer->reply, bytes, size * count);
	if (answer->whole_body)
		buffer_append(answer->whole_body, bytes,
		              min(size * count, MAX_WHOLE_BODY_BYTES - answer->whole_body->size));
	return count_received(answer, size * count);
}

static int on_progress(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
	const struct http_watch *watch = context;

	return watch->should_abort && watch->should_abort(watch->context);
}

static bool is_collector(const struct http_client *client)
{
	return client->peer == HTTP_COLLECTOR || client->peer == HTTP_GRPC_COLLECTOR;
}

static void set_tls(const struct http_client *client)
{
	const struct destination *destination = client->destination;
	CURL *curl = client->curl;

	/* The system's folder of CAs counts beside the file, unless it is taken away. */
	if (destination->ca_file) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, destination->ca_file);
		curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, destination->ca_file);
		if (is_collector(client))
			curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	if (destination->cert_file && is_collector(client)) {
		curl_easy_setopt(curl, CURLOPT_SSLCERT, destination->cert_file);
		curl_easy_setopt(curl, CURLOPT_SSLKEY, destination->key_file);
		curl_easy_setopt(curl, CURLOPT_KEYPASSWD, ""); /* or OpenSSL would ask on the terminal */
	}
}

static void set_proxy(const struct http_client *client)
{
	const char *proxy = client->peer == HTTP_PLATFORM ? "none" : client->destination->proxy_url;

	curl_easy_setopt(client->curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
	if (!proxy)
		return;
	curl_easy_setopt(client->curl, CURLOPT_PROXY, text_equal(proxy, "none") ? "" : proxy);
	curl_easy_setopt(client->curl, CURLOPT_NOPROXY, "");
}

static void set_version(const struct http_client *client)
{
	CURL *curl = client->curl;

	if (client->peer != HTTP_GRPC_COLLECTOR) {
		curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
		return;
	}
	curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE);
	curl_easy_setopt(curl, CURLOPT_HTTPPROXYTUNNEL, 1L);

	/* Before 8.0, the second request on a connection of HTTP/2 without TLS fails. */
	if (text_after(client->destination->url, "http://") &&
	    curl_version_info(CURLVERSION_NOW)->version_num < CURL_8)
		curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, 1L);
}

/* Redirects are not followed: they could name any host. */
static void set_options(struct http_client *client)
{
	const struct destination *destination = client->destination;
	CURL *curl = client->curl;

	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "everprof");
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->failure);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L); /* do not wait for a name lookup that hangs */
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(
		curl, CURLOPT_CONNECTTIMEOUT_MS,
		(long)((destination->connect_timeout_ns ?: DEFAULT_CONNECT_TIMEOUT_NS) / MILLISECOND_NS));
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
	                 (long)((destination->timeout_ns ?: DEFAULT_TIMEOUT_NS) / MILLISECOND_NS));
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &client->watch);
	set_tls(client);
	set_proxy(client);
	set_version(client);
}

/* A handle keeps connections, TLS sessions and CAs, so new TLS files take a new one. */
static int prepare(struct http_client *client, struct error *err)
{
	static const char *const keys[TLS_FILES] = { "ca_file", "cert_file", "key_file" };
	const struct destination *destination = client->destination;
	const char *const paths[TLS_FILES] = { destination->ca_file, destination->cert_file,
		                               destination->key_file };

	for (size_t i = 0; i < TLS_FILES; i++) {
		if (!paths[i])
			continue;

		scoped(close) int fd = open_regular_at(AT_FDCWD, paths[i]);
		if (fd < 0)
			return error_code(err, fd, "reading the %s %s", keys[i], paths[i]);
		if (!file_stamp_equal(client->stamps[i], file_stamp_of(fd)))
			curl_easy_cleanup(take(client->curl));
		client->stamps[i] = file_stamp_of(fd);
	}
	if (client->curl)
		return 0;
	if (!(client->curl = curl_easy_init()))
		return error_no_memory(err);
	set_options(client);
	return 0;
}

/* "Expect:" keeps libcurl from waiting for leave to send a large body. */
static struct curl_slist *list_headers(const char *const *headers)
{
	scoped(curl_slist_free_all) struct curl_slist *list = curl_slist_append(NULL, "Expect:");

	for (; list && *headers; headers++)
		if (!curl_slist_append(list, *headers))
			return NULL;
	return take(list);
}

static int describe(const struct http_client *client, CURLcode code, struct error *err)
{
	/* A complaint about a proxy from the environment can quote its password. */
	bool is_safe = *client->failure && !strchr(client->failure, '@');
	const char *cause = is_safe ? client->failure : curl_easy_strerror(code);

	switch (code) {
	case CURLE_ABORTED_BY_CALLBACK:
		return error_set(err, -ECANCELED, "the request was given up");
	case CURLE_OPERATION_TIMEDOUT:
		return error_set(err, -ETIMEDOUT, "%s", cause);
	case CURLE_WRITE_ERROR:
		return error_set(err, -EMSGSIZE, "the answer is too long for a collector's; check the URL");
	case CURLE_COULDNT_CONNECT:
		return error_set(err, -ECONNREFUSED, "%s", cause);
	case CURLE_PEER_FAILED_VERIFICATION:
		return error_set(err, -EKEYREJECTED, "%s (check the URL's host and ca_file)", cause);
	default:
		return error_set(err, -EIO, "%s", cause);
	}
}

int http_perform(struct http_client *client, const struct http_request *request, struct http_answer *answer,
                 struct error *err)
{
	scoped(curl_slist_free_all) struct curl_slist *headers = list_headers(request->headers);
	int r = headers ? prepare(client, err) : error_no_memory(err);
	curl_off_t retry_seconds = 0;
	CURL *curl = client->curl;

	answer->reply = REPLY_INIT;
	answer->retry_after_ns = 0;
	answer->received_bytes = 0;
	if (r < 0)
		return r;
	*client->failure = 0;
	curl_easy_setopt(curl, CURLOPT_URL, request->url);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_HEADERDATA, answer);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, answer);
	curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
	if (request->body) {
		curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body->size);
		curl_easy_setopt(curl, CURLOPT_POSTFIELDS, buffer_text(request->body));
	}

	CURLcode code = curl_easy_perform(curl);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, NULL);
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer->reply.status);
	if (answer->reply.status < 200)
		answer->reply.status = 0;
	curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_seconds);
	answer->retry_after_ns =
		min(max(retry_seconds, (curl_off_t)0), (curl_off_t)(DAY_NS / SECOND_NS)) * SECOND_NS;
	return code == CURLE_OK ? 0 : describe(client, code, err);
}
