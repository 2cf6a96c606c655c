#include "ship/url.h"

#include <curl/curl.h>

#include "base/arith.h"
#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"

DEFINE_SCOPED(CURLU *, curl_url_cleanup)
DEFINE_SCOPED(char *, curl_free)

static CURLU *split(const char *url)
{
	scoped(curl_url_cleanup) CURLU *parts = curl_url();

	return parts && !curl_url_set(parts, CURLUPART_URL, url, CURLU_NON_SUPPORT_SCHEME) ? take(parts)
	                                                                                   : NULL;
}

static int length_without_slashes(const char *text)
{
	size_t length = strlen(text);

	while (length && text[length - 1] == '/')
		length--;
	return length;
}

char *url_public(const char *url)
{
	static const CURLUPart private_parts[] = { CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY,
		                                   CURLUPART_FRAGMENT };
	scoped(curl_url_cleanup) CURLU *parts = split(url);
	scoped(curl_free) char *text = NULL;

	if (!parts || (!text_after(url, "http://") && !text_after(url, "https://")))
		return NULL;

	/* In http://user:12/34@host, a password with a bare slash reads as a port and a path. */
	const char *host = strstr(url, "//") + 2;
	if (strchr(host + strcspn(host, "/?#"), '@'))
		return NULL;
	for (size_t i = 0; i < COUNT_OF(private_parts); i++)
		curl_url_set(parts, private_parts[i], NULL, 0);
	return curl_url_get(parts, CURLUPART_URL, &text, 0) ? NULL
	                                                    : strndup(text, length_without_slashes(text));
}

static bool append_part(CURLU *parts, CURLUPart which, struct buffer *out)
{
	scoped(curl_free) char *text = NULL;

	if (!parts || curl_url_get(parts, which, &text, CURLU_URLDECODE))
		return false;
	if (out)
		buffer_append_text(out, text);
	return true;
}

bool url_credentials(const char *url, struct buffer *user, struct buffer *password)
{
	scoped(curl_url_cleanup) CURLU *parts = split(url);
	bool has_user = append_part(parts, CURLUPART_USER, user);

	return append_part(parts, CURLUPART_PASSWORD, password) || has_user;
}

unsigned url_port(const char *url)
{
	scoped(curl_url_cleanup) CURLU *parts = split(url);
	scoped(curl_free) char *port = NULL;

	return parts && !curl_url_get(parts, CURLUPART_PORT, &port, 0) ? strtoul(port, NULL, 10) : 0;
}

bool url_is_proxy(const char *url)
{
	scoped(curl_url_cleanup) CURLU *parts = split(url);

	return parts && (text_after(url, "http://") || text_after(url, "https://") ||
	                 text_after(url, "socks5://") || text_after(url, "socks5h://"));
}

char *url_with_path(const char *url, const char *path)
{
	scoped(curl_url_cleanup) CURLU *parts = split(url);
	scoped(curl_free) char *base = NULL;
	scoped(curl_free) char *whole = NULL;
	scoped_value(buffer_done) struct buffer joined = { 0 };

	if (!parts || curl_url_get(parts, CURLUPART_PATH, &base, 0))
		return NULL;
	base[length_without_slashes(base)] = 0;
	buffer_printf(&joined, "%s%s", base, text_ends_with(base, path) ? "" : path);
	if (joined.failed || curl_url_set(parts, CURLUPART_PATH, buffer_text(&joined), 0) ||
	    curl_url_get(parts, CURLUPART_URL, &whole, 0))
		return NULL;
	return strdup(whole);
}

bool text_fits_header(const char *text)
{
	for (const unsigned char *c = (const unsigned char *)text; *c; c++)
		if ((*c < ' ' && *c != '\t') || *c == 127)
			return false;
	return true;
}
