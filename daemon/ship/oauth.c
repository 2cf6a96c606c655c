#include "ship/oauth.h"

#include <fcntl.h>
#include <jansson.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/arith.h"
#include "base/base64.h"
#include "base/clock.h"
#include "base/json_writer.h"
#include "base/log.h"
#include "ship/url.h"

#define MAX_KEY_FILE_BYTES (64 * KIB)
#define RENEW_AGAIN_NS (30 * SECOND_NS)

enum {
	LIFETIME_SECONDS = 3600, /* the most that Google grants */
	CLOCK_SKEW_SECONDS = 10,
	MAX_SIGNATURE_BYTES = 2048,
};

DEFINE_SCOPED(BIO *, BIO_free)
DEFINE_SCOPED(EVP_PKEY *, EVP_PKEY_free)
DEFINE_SCOPED(EVP_MD_CTX *, EVP_MD_CTX_free)

void oauth_done(struct oauth *oauth)
{
	free(oauth->token);
	*oauth = (struct oauth){ 0 };
}

static const char *member(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

/* Jansson's own message would quote the text. */
static int read_key(const char *path, json_t **ret, struct error *err)
{
	scoped_value(buffer_done) struct buffer text = { 0 };
	scoped(close) int fd = open_regular_at(AT_FDCWD, path);
	int r = fd < 0 ? fd : read_to_end(fd, MAX_KEY_FILE_BYTES, &text);

	if (r < 0)
		return error_code(err, r, "reading the service_account_file %s", path);

	json_auto_t *key = json_loads(buffer_text(&text), 0, NULL);
	scoped(free) char *token_uri = url_public(member(key, "token_uri") ?: "");
	if (!member(key, "client_email") || !member(key, "private_key") || !token_uri)
		return error_set(err, -EBADMSG,
		                 "%s is not a service account's key; give the JSON file with client_email, "
		                 "private_key and token_uri",
		                 path);
	*ret = take(key);
	return 0;
}

int oauth_key_project(const char *path, char **ret, struct error *err)
{
	json_auto_t *key = NULL;
	int r = read_key(path, &key, err);

	if (r < 0)
		return r;
	if (!member(key, "project_id"))
		return error_set(err, -EBADMSG, "%s has no project_id; set the destination's project", path);
	return (*ret = strdup(member(key, "project_id"))) ? 0 : error_no_memory(err);
}

static void append_header(struct buffer *out, const json_t *key)
{
	scoped_value(buffer_done) struct buffer text = { 0 };
	struct json_writer json = { .out = &text };

	jw_begin_object(&json);
	jw_string(jw_key(&json, "alg"), "RS256");
	jw_string(jw_key(&json, "typ"), "JWT");
	if (member(key, "private_key_id"))
		jw_string(jw_key(&json, "kid"), member(key, "private_key_id"));
	jw_end_object(&json);
	base64_encode(text.bytes, text.size, BASE64_URL, out);
	out->failed |= text.failed;
}

static void append_claims(struct buffer *out, const json_t *key, const char *scope)
{
	scoped_value(buffer_done) struct buffer text = { 0 };
	struct json_writer json = { .out = &text };
	int64_t issued = wall_clock_ns() / SECOND_NS - CLOCK_SKEW_SECONDS;

	jw_begin_object(&json);
	jw_string(jw_key(&json, "iss"), member(key, "client_email"));
	jw_string(jw_key(&json, "scope"), scope);
	jw_string(jw_key(&json, "aud"), member(key, "token_uri"));
	jw_int(jw_key(&json, "iat"), issued);
	jw_int(jw_key(&json, "exp"), issued + LIFETIME_SECONDS);
	jw_end_object(&json);
	base64_encode(text.bytes, text.size, BASE64_URL, out);
	out->failed |= text.failed;
}

/* Signs what `out` holds from `start` on. */
static bool append_signature(struct buffer *out, size_t start, const char *pem)
{
	scoped(BIO_free) BIO *source = BIO_new_mem_buf(pem, -1);
	scoped(EVP_PKEY_free) EVP_PKEY *key = source ? PEM_read_bio_PrivateKey(source, NULL, NULL, "") : NULL;
	scoped(EVP_MD_CTX_free) EVP_MD_CTX *context = EVP_MD_CTX_new();
	uint8_t signature[MAX_SIGNATURE_BYTES];
	size_t size = sizeof(signature);

	if (!key || !context || !EVP_PKEY_is_a(key, "RSA") ||
	    EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) != 1 ||
	    EVP_DigestSign(context, signature, &size, out->bytes + start, out->size - start) != 1) {
		ERR_clear_error();
		return false;
	}
	buffer_append_text(out, ".");
	base64_encode(signature, size, BASE64_URL, out);
	return true;
}

/* RFC 7523: a signed JSON Web Token stands in for a password. */
static int make_grant(const json_t *key, const struct destination *destination, struct buffer *form,
                      struct error *err)
{
	buffer_append_text(form,
	                   "grant_type=urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3Ajwt-bearer&assertion=");

	size_t start = form->size;
	append_header(form, key);
	buffer_append_text(form, ".");
	append_claims(form, key, destination->protocol->oauth_scope);
	if (!form->failed && !append_signature(form, start, member(key, "private_key")))
		return error_set(err, -EBADMSG, "the private_key in %s is not an RSA key; make a new key",
		                 destination->service_account_file);
	return form->failed ? error_no_memory(err) : 0;
}

/* Of a refusal only the standard code is repeated: the description could quote the assertion. */
static int take_token(struct oauth *oauth, long status, const char *body, int64_t asked_ns, struct error *err)
{
	json_auto_t *answer = json_loads(body, 0, NULL);
	const char *token = member(answer, "access_token"), *code = member(answer, "error") ?: "";
	double seconds = json_number_value(json_object_get(answer, "expires_in"));
	int64_t life_ns = (int64_t)(seconds > 0 ? min(seconds, (double)LIFETIME_SECONDS) : 60) * SECOND_NS;

	if (status != 200)
		return error_set(err, -EACCES, "HTTP %ld %.*s (check the account, and this machine's clock)",
		                 status, (int)min(strspn(code, "abcdefghijklmnopqrstuvwxyz_"), 40U), code);
	if (!token || !*token || !text_fits_header(token))
		return error_set(err, -EBADMSG, "the answer holds no access_token");

	char *copy = strdup(token);
	if (!copy)
		return error_no_memory(err);
	free(oauth->token);
	oauth->token = copy;
	oauth->renew_ns = asked_ns + life_ns / 4 * 3;
	oauth->expiry_ns = asked_ns + life_ns;
	return 0;
}

static int ask(struct oauth *oauth, const struct destination *destination, const struct http_request *request,
               struct http_watch watch, struct error *err)
{
	scoped(http_client_free) struct http_client *client =
		http_client_new(destination, request->body ? HTTP_TOKEN_SERVICE : HTTP_PLATFORM, watch);
	scoped(free) char *shown = url_public(request->url);
	scoped_value(buffer_done) struct buffer body = { 0 };
	struct http_answer answer = { .whole_body = &body };
	int64_t asked_ns = clock_read_ns(CLOCK_BOOTTIME);

	if (!client || !shown)
		return error_no_memory(err);

	int r = http_perform(client, request, &answer, err)
	                ?: take_token(oauth, answer.reply.status, buffer_text(&body), asked_ns, err);
	return r < 0 ? error_wrap(err, r, "getting a token from %s", shown) : 0;
}

static int renew(struct oauth *oauth, const struct destination *destination, struct http_watch watch,
                 struct error *err)
{
	static const char *const for_platform[] = { "Metadata-Flavor: Google", NULL };
	static const char *const for_grant[] = { "Content-Type: application/x-www-form-urlencoded", NULL };
	scoped_value(buffer_done) struct buffer form = { 0 };
	json_auto_t *key = NULL;

	if (destination->token_url)
		return ask(oauth, destination, &(struct http_request){ destination->token_url, for_platform },
		           watch, err);

	int r = read_key(destination->service_account_file, &key, err);
	if (r < 0 || (r = make_grant(key, destination, &form, err)) < 0)
		return r;
	return ask(oauth, destination, &(struct http_request){ member(key, "token_uri"), for_grant, &form },
	           watch, err);
}

static struct file_stamp key_stamp(const struct destination *destination)
{
	const char *path = destination->service_account_file;
	scoped(close) int fd = path ? open_regular_at(AT_FDCWD, path) : -1;

	return fd < 0 ? (struct file_stamp){ 0 } : file_stamp_of(fd);
}

int oauth_refresh(struct oauth *oauth, const struct destination *destination, struct http_watch watch,
                  struct error *err)
{
	struct file_stamp stamp = key_stamp(destination);

	if (clock_read_ns(CLOCK_BOOTTIME) < oauth->renew_ns && file_stamp_equal(stamp, oauth->key_stamp))
		return 0;
	oauth->key_stamp = stamp;

	int r = renew(oauth, destination, watch, err);
	int64_t now_ns = clock_read_ns(CLOCK_BOOTTIME);
	if (r == 0 || r == -ECANCELED || now_ns >= oauth->expiry_ns)
		return r;
	log_debug("%s keeps its token for now: %s", destination->name, err->message);
	oauth->renew_ns = min(now_ns + RENEW_AGAIN_NS, oauth->expiry_ns);
	return 0;
}
