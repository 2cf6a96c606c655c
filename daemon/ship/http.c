#include "ship/http.h"

#include <curl/curl.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"

#define CONNECT_TIMEOUT_NS (10 * SECOND_NS)
#define REQUEST_TIMEOUT_NS (30 * SECOND_NS)

DEFINE_SCOPED(CURLU *, curl_url_cleanup)
DEFINE_SCOPED(char *, curl_free)
DEFINE_SCOPED(struct http_client *, http_client_free)

struct http_client {
	CURL *curl;
	CURLU *url;
	struct curl_slist *headers;
	const _Atomic int64_t *deadline_ns;
	char failure[CURL_ERROR_SIZE];
};

static int length_without_slashes(const char *text)
{
	size_t length = strlen(text);

	while (length && text[length - 1] == '/')
		length--;
	return length;
}

char *http_public_url(const char *url)
{
	static const CURLUPart private_parts[] = { CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY,
		                                   CURLUPART_FRAGMENT };
	scoped(curl_url_cleanup) CURLU *parts = curl_url();
	scoped(curl_free) char *text = NULL;

	if (!parts || (!text_after(url, "http://") && !text_after(url, "https://")) ||
	    curl_url_set(parts, CURLUPART_URL, url, 0))
		return NULL;
	for (size_t i = 0; i < COUNT_OF(private_parts); i++)
		curl_url_set(parts, private_parts[i], NULL, 0);
	return curl_url_get(parts, CURLUPART_URL, &text, 0) ? NULL
	                                                    : strndup(text, length_without_slashes(text));
}

static bool set_url(CURLU *url, const char *base_url, const char *path)
{
	scoped(curl_free) char *base_path = NULL;
	scoped_value(buffer_done) struct buffer joined = { 0 };

	if (curl_url_set(url, CURLUPART_URL, base_url, 0) || curl_url_get(url, CURLUPART_PATH, &base_path, 0))
		return false;
	buffer_printf(&joined, "%.*s%s", length_without_slashes(base_path), base_path,
	              text_ends_with(base_path, path) ? "" : path);
	return !joined.failed && !curl_url_set(url, CURLUPART_PATH, buffer_text(&joined), 0);
}

static bool add_header(struct http_client *client, const char *name, const char *value)
{
	char line[256];

	snprintf(line, sizeof(line), "%s: %s", name, value);

	struct curl_slist *longer = curl_slist_append(client->headers, line);
	client->headers = longer ?: client->headers;
	return longer;
}

static size_t keep_start_of_body(char *bytes, size_t size, size_t count, void *context)
{
	struct http_answer *answer = context;
	size_t used = strlen(answer->text), kept = min(size * count, sizeof(answer->text) - 1 - used);

	memcpy(answer->text + used, bytes, kept);
	answer->text[used + kept] = 0;
	return size * count;
}

/* libcurl calls it at least once a second. */
static int is_past_deadline(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
	const struct http_client *client = context;

	return monotonic_ns() > *client->deadline_ns;
}

int http_client_new(const char *base_url, const char *path, const char *content_type,
                    const _Atomic int64_t *deadline_ns, struct http_client **ret, struct error *err)
{
	scoped(http_client_free) struct http_client *client = calloc(1, sizeof(*client));

	if (!client || !(client->curl = curl_easy_init()) || !(client->url = curl_url()) ||
	    !set_url(client->url, base_url, path) || !add_header(client, "Content-Type", content_type) ||
	    !add_header(client, "Expect", "") || !add_header(client, "User-Agent", "everprof"))
		return error_no_memory(err);
	client->deadline_ns = deadline_ns;

	/* Redirects are not followed: they could name any host. */
	CURL *curl = client->curl;
	curl_easy_setopt(curl, CURLOPT_CURLU, client->url);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->failure);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L); /* do not wait for a name lookup that hangs */
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)(CONNECT_TIMEOUT_NS / MILLISECOND_NS));
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(REQUEST_TIMEOUT_NS / MILLISECOND_NS));
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_start_of_body);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_past_deadline);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
	*ret = take(client);
	return 0;
}

void http_client_free(struct http_client *client)
{
	if (!client)
		return;
	curl_easy_cleanup(client->curl);
	curl_url_cleanup(client->url);
	curl_slist_free_all(client->headers);
	free(client);
}

void http_post(struct http_client *client, const struct buffer *body, struct http_answer *ret)
{
	CURL *curl = client->curl;
	curl_off_t retry_seconds = 0;

	*ret = (struct http_answer){ 0 };
	*client->failure = 0;
	curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body->bytes);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, ret);

	/* A status counts even if the rest of the answer is cut off: the collector has decided. */
	CURLcode code = curl_easy_perform(curl);
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &ret->status);
	if (ret->status < 200) {
		ret->status = 0;
		snprintf(ret->text, sizeof(ret->text), "%s",
		         *client->failure ? client->failure : curl_easy_strerror(code));
	}
	ret->text[strcspn(ret->text, "\r\n")] = 0;
	curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_seconds);
	ret->retry_after_ns =
		min(max(retry_seconds, (curl_off_t)0), (curl_off_t)(DAY_NS / SECOND_NS)) * SECOND_NS;
}
