#include "label/kubernetes_api.h"

#include <curl/curl.h>
#include <fcntl.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"

enum {
	CONNECT_TIMEOUT_SECONDS = 10,
	KEEPALIVE_SECONDS = 15,
	MAX_TOKEN_BYTES = 16 * 1024,
	MAX_REFUSAL_BYTES = 4096,
};

DEFINE_SCOPED(struct curl_slist *, curl_slist_free_all)

struct kubernetes_api {
	struct buffer url;
	char *token_file; /* NULL to send none */
	int stop_fd;
	CURLM *multi;
	CURL *curl;
	char failure[CURL_ERROR_SIZE];
};

struct transfer {
	struct kubernetes_api *api;
	const struct kubernetes_request *request;
	long status;
	struct buffer refusal;
	bool is_malformed;
};

static size_t on_header(char *bytes, size_t size, size_t count, void *context)
{
	struct transfer *transfer = context;

	if (transfer->status >= 200)
		return size * count;
	curl_easy_getinfo(transfer->api->curl, CURLINFO_RESPONSE_CODE, &transfer->status);
	if (transfer->status == 200 && transfer->request->on_accept)
		transfer->request->on_accept(transfer->request->context);
	return size * count;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
	struct transfer *transfer = context;

	if (transfer->status != 200) {
		buffer_append(&transfer->refusal, bytes, size * count);
		return transfer->refusal.size < MAX_REFUSAL_BYTES ? size * count : 0;
	}
	transfer->is_malformed = !json_sieve_feed(transfer->request->sieve, bytes, size * count);
	return transfer->is_malformed ? 0 : size * count;
}

static int find_url(const char *server, struct buffer *url, struct error *err)
{
	const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");

	if (!text_equal(server, KUBERNETES_IN_CLUSTER))
		buffer_printf(url, "%.*s", (int)strlen(server) - text_ends_with(server, "/"), server);
	else if (host && *host && port && *port)
		buffer_printf(url, strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
	else
		return error_set(
			err, -EINVAL,
			"--kubernetes: KUBERNETES_SERVICE_HOST and _PORT are not set, so this is not a "
			"pod; give the API server's URL");
	if (strpbrk(buffer_text(url), "@?#"))
		return error_set(err, -EINVAL,
		                 "--kubernetes: the URL has a user or a query; use --kubernetes-token-file");
	return url->failed ? error_no_memory(err) : 0;
}

/* Redirects are not followed, and a proxy that is meant for collectors does not see the token. */
static void configure(struct kubernetes_api *api, const char *ca_file)
{
	CURL *curl = api->curl;

	if (ca_file) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	curl_easy_setopt(curl, CURLOPT_PROXY, "");
	curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "everprof");
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, api->failure);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_SECONDS);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_SECONDS / 3);
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
}

int kubernetes_api_new(const struct kubernetes_options *options, int stop_fd, struct kubernetes_api **ret,
                       struct error *err)
{
	scoped(kubernetes_api_free) struct kubernetes_api *api = calloc(1, sizeof(*api));

	if (!api || !(api->multi = curl_multi_init()) || !(api->curl = curl_easy_init()))
		return error_no_memory(err);

	int r = find_url(options->server, &api->url, err);
	if (r < 0)
		return r;

	/* The service account's token is for its own cluster alone. */
	bool in_cluster = text_equal(options->server, KUBERNETES_IN_CLUSTER);
	const char *token_file = options->token_file ?: in_cluster ? SERVICE_ACCOUNT "/token" : NULL;
	if (token_file && !(api->token_file = strdup(token_file)))
		return error_no_memory(err);
	configure(api, options->ca_file ?: in_cluster ? SERVICE_ACCOUNT "/ca.crt" : NULL);
	api->stop_fd = stop_fd;
	*ret = take(api);
	return 0;
}

void kubernetes_api_free(struct kubernetes_api *api)
{
	if (!api)
		return;
	curl_easy_cleanup(api->curl);
	curl_multi_cleanup(api->multi);
	buffer_done(&api->url);
	free(api->token_file);
	free(api);
}

const char *kubernetes_api_url(const struct kubernetes_api *api)
{
	return buffer_text(&api->url);
}

/* The kubelet replaces the token well before it expires, so every request reads the file anew. */
static int authorize(const struct kubernetes_api *api, struct curl_slist **ret, struct error *err)
{
	scoped_value(buffer_done) struct buffer line = { 0 };

	if (!api->token_file)
		return 0;
	buffer_append_text(&line, "Authorization: Bearer ");

	scoped(close) int fd = open_regular_at(AT_FDCWD, api->token_file);
	int r = fd < 0 ? fd : read_to_end(fd, MAX_TOKEN_BYTES, &line);
	if (r < 0)
		return error_set(err, -EIO, "reading the token %s: %s", api->token_file, strerror(-r));
	buffer_truncate(&line, strcspn(buffer_text(&line), "\r\n"));
	*ret = line.failed ? NULL : curl_slist_append(NULL, buffer_text(&line));
	return *ret ? 0 : error_no_memory(err);
}

/* Returns a CURLcode, or -ECANCELED. */
static int perform(struct kubernetes_api *api)
{
	struct curl_waitfd stop = { .fd = api->stop_fd, .events = CURL_WAIT_POLLIN };
	int running = 0, left = 0;

	*api->failure = 0;
	curl_multi_add_handle(api->multi, api->curl);
	while (!stop.revents && curl_multi_perform(api->multi, &running) == CURLM_OK && running)
		if (curl_multi_poll(api->multi, &stop, 1, INT_MAX, NULL) != CURLM_OK)
			break;

	const CURLMsg *outcome = curl_multi_info_read(api->multi, &left);
	int code = stop.revents ? -ECANCELED : outcome ? (int)outcome->data.result : CURLE_OUT_OF_MEMORY;
	curl_multi_remove_handle(api->multi, api->curl);
	return code;
}

int kubernetes_status_error(long status, const char *message, struct error *err)
{
	int code = status == 410 ? -ESTALE : status == 403 ? -EACCES : status == 404 ? -ENOENT : -EIO;

	return error_set(err, code, "status %ld%s%.250s", status, *message ? ": " : "", message);
}

static int judge(const struct transfer *transfer, CURLcode code, struct error *err)
{
	const char *failure = *transfer->api->failure ? transfer->api->failure : curl_easy_strerror(code);

	if (transfer->status < 200)
		return error_set(err, -EIO, "%s", failure);
	if (transfer->status != 200) {
		scoped(json_decref) json_t *status = json_loads(buffer_text(&transfer->refusal), 0, NULL);

		return kubernetes_status_error(transfer->status, json_text(status, "message"), err);
	}
	if (transfer->is_malformed)
		return error_set(err, -EBADMSG, "the answer is not JSON");
	if (code != CURLE_OK || !json_sieve_is_idle(transfer->request->sieve))
		return error_set(err, -ECONNRESET, "the answer broke off");
	return 0;
}

int kubernetes_api_get(struct kubernetes_api *api, const struct kubernetes_request *request,
                       struct error *err)
{
	scoped(curl_slist_free_all) struct curl_slist *headers = NULL;
	scoped_value(buffer_done) struct buffer url = { 0 };
	struct transfer transfer = { api, request };
	int r = authorize(api, &headers, err);

	if (r < 0)
		return r;
	buffer_printf(&url, "%s%s", kubernetes_api_url(api), request->path);
	if (url.failed || curl_easy_setopt(api->curl, CURLOPT_URL, buffer_text(&url)) != CURLE_OK)
		return error_no_memory(err);
	curl_easy_setopt(api->curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(api->curl, CURLOPT_TIMEOUT_MS, (long)(request->timeout_ns / MILLISECOND_NS));
	curl_easy_setopt(api->curl, CURLOPT_HEADERDATA, &transfer);
	curl_easy_setopt(api->curl, CURLOPT_WRITEDATA, &transfer);

	r = perform(api);
	r = r < 0 ? error_set(err, r, "stopped") : judge(&transfer, r, err);
	buffer_done(&transfer.refusal);
	return r;
}
