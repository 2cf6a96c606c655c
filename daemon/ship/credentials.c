#include "ship/credentials.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/arith.h"
#include "base/base64.h"
#include "base/text.h"
#include "ship/url.h"

#define MAX_SECRET_BYTES (16 * KIB)

enum {
	TELLING_BYTES = 8, /* a piece of a secret that is this long is hidden too */
	LEAST_SECRET_BYTES = 3,
};

void credentials_done(struct credentials *credentials)
{
	buffer_done(&credentials->header);
	buffer_done(&credentials->secret);
	oauth_done(&credentials->oauth);
}

/* Without a byte-order mark and the space around it, which editors and `echo` add. */
static int read_secret(const char *key, const char *path, struct buffer *out, struct error *err)
{
	scoped_value(buffer_done) struct buffer content = { 0 };
	scoped(close) int fd = open_regular_at(AT_FDCWD, path);
	int r = fd < 0 ? fd : read_to_end(fd, MAX_SECRET_BYTES, &content);

	if (r < 0)
		return error_code(err, r, "reading the %s %s", key, path);
	while (content.size && isspace(content.bytes[content.size - 1]))
		buffer_truncate(&content, content.size - 1);

	const char *text = text_after(buffer_text(&content), "\xef\xbb\xbf") ?: buffer_text(&content);
	text += strspn(text, " \t\r\n");
	if (!*text || !text_fits_header(text) || strlen(buffer_text(&content)) != content.size)
		return error_set(err, -EBADMSG, "the %s %s must hold one line, with the secret alone", key,
		                 path);
	buffer_append_text(out, text);
	return 0;
}

static void set_basic(struct credentials *credentials, const char *user)
{
	scoped_value(buffer_done) struct buffer pair = { 0 };

	buffer_printf(&pair, "%s:%s", user, buffer_text(&credentials->secret));
	buffer_append_text(&credentials->header, "Authorization: Basic ");
	base64_encode(pair.bytes, pair.size, BASE64_USUAL, &credentials->header);
	credentials->header.failed |= pair.failed;
}

static int read_token(struct credentials *credentials, const struct destination *destination,
                      struct http_watch watch, struct error *err)
{
	if (destination->token_file)
		return read_secret("token_file", destination->token_file, &credentials->secret, err);

	int r = oauth_refresh(&credentials->oauth, destination, watch, err);
	if (r == 0)
		buffer_append_text(&credentials->secret, credentials->oauth.token);
	return r;
}

int credentials_refresh(struct credentials *credentials, const struct destination *destination,
                        struct http_watch watch, struct error *err)
{
	scoped_value(buffer_done) struct buffer user = { 0 };
	int r = 0;

	buffer_done(&credentials->header);
	buffer_done(&credentials->secret);
	if (url_credentials(destination->url, &user, &credentials->secret)) {
		set_basic(credentials, buffer_text(&user));
	} else if (destination->username) {
		if (destination->password_file)
			r = read_secret("password_file", destination->password_file, &credentials->secret,
			                err);
		set_basic(credentials, destination->username);
	} else if (destination->token_file || destination->service_account_file || destination->token_url) {
		r = read_token(credentials, destination, watch, err);
		buffer_printf(&credentials->header, "Authorization: Bearer %s",
		              buffer_text(&credentials->secret));
	}
	if (r == 0 && (user.failed || credentials->header.failed || credentials->secret.failed))
		return error_no_memory(err);
	return r;
}

static void hide(char *text, const char *original, const char *secret, size_t secret_size)
{
	size_t piece = min(secret_size, (size_t)TELLING_BYTES), size = strlen(original);

	for (size_t i = 0; piece >= LEAST_SECRET_BYTES && i + piece <= size; i++)
		if (memmem(secret, secret_size, original + i, piece))
			memset(text + i, '*', piece);
}

/* Each word of the value by itself, so that a short token after "Bearer" is found. */
static void hide_header(char *text, const char *original, const char *header)
{
	for (const char *word = strchr(header, ' '); word; word = strchr(word + 1, ' '))
		hide(text, original, word + 1, strcspn(word + 1, " "));
}

static void hide_url(char *text, const char *original, const char *url)
{
	scoped_value(buffer_done) struct buffer user = { 0 }, password = { 0 };

	if (url_credentials(url, &user, &password)) {
		const struct buffer *secret = password.size ? &password : &user;

		hide(text, original, buffer_text(secret), secret->size);
	}
	for (const char *value = strpbrk(url, "?"); value; value = strpbrk(value + 1, "=&"))
		hide(text, original, value + 1, strcspn(value + 1, "=&"));
}

void credentials_redact(const struct credentials *credentials, const struct destination *destination,
                        char *text)
{
	scoped(free) char *original = strdup(text);
	const char *encoded = strrchr(buffer_text(&credentials->header), ' ');

	if (!original) {
		*text = 0;
		return;
	}
	hide(text, original, buffer_text(&credentials->secret), credentials->secret.size);
	hide_header(text, original, encoded ?: "");
	array_each(header, &destination->headers)
		hide_header(text, original, *header);
	hide_url(text, original, destination->url);
	hide_url(text, original, destination->proxy_url ?: "");
}
