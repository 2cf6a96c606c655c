#include "ship/destination.h"

#include <ctype.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "ship/url.h"

enum {
	MAX_HEADER_BYTES = 8000,
};

struct key_type {
	enum {
		FIELD_TEXT,
		FIELD_LIST,
		FIELD_NUMBER,
		FIELD_PROTOCOL
	} storage;

	/* For texts it only checks them, and may be NULL. */
	int (*parse)(const char *text, void *field, struct error *err);
};

static bool has_only(const char *text, const char *punctuation)
{
	for (const unsigned char *c = (const unsigned char *)text; *c; c++)
		if (*c >= 128 || !(isalnum(*c) || strchr(punctuation, *c)))
			return false;
	return *text;
}

static int check_name(const char *text, void *field, struct error *err)
{
	if (!has_only(text, "-_.") || strlen(text) > DESTINATION_NAME_MAX_BYTES)
		return error_set(err, -EINVAL, "a name has up to %d letters, digits, '-', '_' and '.'",
		                 DESTINATION_NAME_MAX_BYTES);
	return 0;
}

static int check_header_value(const char *text, void *field, struct error *err)
{
	if (!text_fits_header(text) || strlen(text) > MAX_HEADER_BYTES)
		return error_set(err, -EINVAL,
		                 "the value cannot go into an HTTP header; give one line of up to %d bytes",
		                 MAX_HEADER_BYTES);
	return 0;
}

static int check_header(const char *text, void *field, struct error *err)
{
	static const char *const ours[] = { "content-length",    "content-type",  "content-encoding",
		                            "transfer-encoding", "grpc-encoding", "te" };
	scoped(free) char *name = strndup(text, strcspn(text, ":"));

	if (!name)
		return error_no_memory(err);
	if (!text[strlen(name)] || !has_only(name, "!#$%&'*+-.^_`|~"))
		return error_set(err, -EINVAL, "a header's name has letters, digits and '-', and no spaces");
	for (size_t i = 0; i < COUNT_OF(ours); i++)
		if (strcasecmp(name, ours[i]) == 0)
			return error_set(err, -EINVAL, "everprof sets %s itself; leave it out", name);
	return check_header_value(text, field, err);
}

static int check_url(const char *text, void *field, struct error *err)
{
	errno = 0;
	scoped(free) char *shown = url_public(text);

	if (!shown && errno == ENOMEM)
		return error_no_memory(err);
	return shown ? 0
	             : error_set(err, -EINVAL,
	                         "the URL is not valid; write it as http://HOST:PORT or https://HOST");
}

static int check_proxy(const char *text, void *field, struct error *err)
{
	if (text_equal(text, "none") || url_is_proxy(text))
		return 0;
	return error_set(err, -EINVAL,
	                 "the URL is not valid; write http://, https://, socks5:// or socks5h:// and "
	                 "HOST:PORT, or none");
}

static int check_transport(const char *text, void *field, struct error *err)
{
	return transport_parse(text, &(enum transport){ 0 }, err);
}

static int check_compression(const char *text, void *field, struct error *err)
{
	return compression_parse(text, &(enum compression){ 0 }, err);
}

static int parse_kind(const char *text, void *field, struct error *err)
{
	return protocol_find(text, field, err);
}

static int parse_timeout(const char *text, void *field, struct error *err)
{
	int64_t *ns = field;
	int r = parse_duration(text, ns, err);

	if (r == 0 && (*ns < MILLISECOND_NS || *ns > HOUR_NS))
		return error_set(err, -EINVAL, "'%s' is out of range; give 1ms to 1h", text);
	return r;
}

static int parse_duration_or_none(const char *text, void *field, struct error *err)
{
	int64_t ns = 0;
	int r = text_equal(text, "none") ? 0 : parse_duration(text, &ns, err);

	*(int64_t *)field = ns ?: DESTINATION_OFF;
	return r;
}

static int parse_bytes(const char *text, void *field, struct error *err)
{
	uint64_t *bytes = field;
	int r = parse_size(text, bytes, err);

	if (r == 0 && (*bytes < KIB || *bytes > GIB))
		return error_set(err, -EINVAL, "'%s' is out of range; give 1KiB to 1GiB", text);
	return r;
}

static const struct key_type name_key = { FIELD_TEXT, check_name }, kind_key = { FIELD_PROTOCOL, parse_kind },
			     url_key = { FIELD_TEXT, check_url }, proxy_key = { FIELD_TEXT, check_proxy },
			     path_key = { FIELD_TEXT }, line_key = { FIELD_TEXT, check_header_value },
			     headers_key = { FIELD_LIST, check_header }, words_key = { FIELD_LIST },
			     timeout_key = { FIELD_NUMBER, parse_timeout },
			     duration_key = { FIELD_NUMBER, parse_duration_or_none },
			     bytes_key = { FIELD_NUMBER, parse_bytes },
			     transport_key = { FIELD_TEXT, check_transport },
			     compression_key = { FIELD_TEXT, check_compression };

#define FIELD(name) offsetof(struct destination, name)

const struct destination_key destination_keys[] = {
	{ "name", KEY_SCALAR, &name_key, FIELD(name) },
	{ "kind", KEY_SCALAR, &kind_key, FIELD(protocol) },
	{ "url", KEY_SCALAR, &url_key, FIELD(url) },
	{ "username", KEY_SCALAR, &line_key, FIELD(username) },
	{ "password_file", KEY_SCALAR, &path_key, FIELD(password_file) },
	{ "token_file", KEY_SCALAR, &path_key, FIELD(token_file) },
	{ "tenant", KEY_SCALAR, &line_key, FIELD(tenant) },
	{ "headers", KEY_MAP, &headers_key, FIELD(headers) },
	{ "ca_file", KEY_SCALAR, &path_key, FIELD(ca_file) },
	{ "cert_file", KEY_SCALAR, &path_key, FIELD(cert_file) },
	{ "key_file", KEY_SCALAR, &path_key, FIELD(key_file) },
	{ "proxy_url", KEY_SCALAR, &proxy_key, FIELD(proxy_url) },
	{ "connect_timeout", KEY_SCALAR, &timeout_key, FIELD(connect_timeout_ns) },
	{ "timeout", KEY_SCALAR, &timeout_key, FIELD(timeout_ns) },
	{ "spread", KEY_SCALAR, &duration_key, FIELD(spread_ns) },
	{ "max_age", KEY_SCALAR, &duration_key, FIELD(max_age_ns) },
	{ "drain_rate", KEY_SCALAR, &bytes_key, FIELD(drain_bytes_per_second) },
	{ "max_request_size", KEY_SCALAR, &bytes_key, FIELD(max_request_bytes) },
	{ "types", KEY_LIST, &words_key, FIELD(types) },
	{ "sample_labels", KEY_LIST, &words_key, FIELD(sample_labels) },
	{ "transport", KEY_SCALAR, &transport_key, FIELD(transport) },
	{ "compression", KEY_SCALAR, &compression_key, FIELD(compression) },
	{ "project", KEY_SCALAR, &line_key, FIELD(project) },
	{ "service_account_file", KEY_SCALAR, &path_key, FIELD(service_account_file) },
	{ "token_url", KEY_SCALAR, &url_key, FIELD(token_url) },
	{ 0 },
};

#define each_key(key) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */                                       \
	for (const struct destination_key *key = destination_keys; (key)->name; (key)++)

static void *field_of(const struct destination *destination, const struct destination_key *key)
{
	return (char *)destination + key->offset;
}

static int list_add(struct destination_list *list, const char *text)
{
	scoped(free) char *copy = strdup(text);

	if (!copy || array_push(list, copy) < 0)
		return -ENOMEM;
	copy = NULL;
	return 0;
}

bool destination_list_has(const struct destination_list *list, const char *text)
{
	array_each(item, list)
		if (text_equal(*item, text))
			return true;
	return false;
}

void destination_done(struct destination *destination)
{
	each_key(key)
	{
		struct destination_list *list = field_of(destination, key);

		if (key->type->storage == FIELD_TEXT)
			free(*(char **)field_of(destination, key));
		if (key->type->storage != FIELD_LIST)
			continue;
		array_each(item, list)
			free(*item);
		array_done(list);
	}
	*destination = (struct destination){ 0 };
}

int destination_copy(struct destination *ret, const struct destination *from, struct error *err)
{
	bool failed = false;

	*ret = *from;
	each_key(key)
	{
		char **text = field_of(ret, key);
		struct destination_list *list = field_of(ret, key), *original = field_of(from, key);

		if (key->type->storage == FIELD_TEXT && *text)
			failed |= !(*text = strdup(*text));
		if (key->type->storage != FIELD_LIST)
			continue;
		*list = (struct destination_list){ 0 };
		array_each(item, original)
			failed |= list_add(list, *item) < 0;
	}
	if (failed)
		destination_done(ret);
	return failed ? error_no_memory(err) : 0;
}

static bool lists_equal(const struct destination_list *a, const struct destination_list *b)
{
	for (size_t i = 0; i < min(a->count, b->count); i++)
		if (!text_equal(a->items[i], b->items[i]))
			return false;
	return a->count == b->count;
}

static bool fields_equal(const struct key_type *type, const void *a, const void *b)
{
	switch (type->storage) {
	case FIELD_TEXT:
		return text_equal(*(char *const *)a ?: "", *(char *const *)b ?: "");
	case FIELD_LIST:
		return lists_equal(a, b);
	case FIELD_NUMBER:
		return *(const int64_t *)a == *(const int64_t *)b;
	default:
		return *(const struct protocol *const *)a == *(const struct protocol *const *)b;
	}
}

bool destination_equal(const struct destination *a, const struct destination *b)
{
	each_key(key) if (!fields_equal(key->type, field_of(a, key), field_of(b, key))) return false;
	return true;
}

const struct destination_key *destination_find_key(const char *name)
{
	each_key(key) if (text_equal(key->name, name)) return key;
	return NULL;
}

int destination_set(struct destination *destination, const char *name, const char *text, struct error *err)
{
	const struct destination_key *key = destination_find_key(name);

	if (!key)
		return error_set(err, -ENOENT, "a destination has no such key");
	if (!*text)
		return 0;

	void *field = field_of(destination, key);
	int r = key->type->parse ? key->type->parse(text, field, err) : 0;
	if (r < 0)
		return r;
	if (key->type->storage == FIELD_LIST && list_add(field, text) < 0)
		return error_no_memory(err);
	if (key->type->storage != FIELD_TEXT)
		return 0;
	free(*(char **)field);
	*(char **)field = strdup(text);
	return *(char **)field ? 0 : error_no_memory(err);
}

int destination_set_entry(struct destination *destination, const char *key, const char *name,
                          const char *text, struct error *err)
{
	scoped_value(buffer_done) struct buffer line = { 0 };

	buffer_printf(&line, "%s: %s", strchr(name, ':') ? "" : name, text);
	return line.failed ? error_no_memory(err)
	                   : destination_set(destination, key, buffer_text(&line), err);
}

static int count_credentials(const struct destination *destination)
{
	int ways = !!destination->username + !!destination->token_file + !!destination->service_account_file +
	           !!destination->token_url + url_credentials(destination->url, NULL, NULL);

	array_each(header, &destination->headers)
		ways += strncasecmp(*header, "authorization:", strlen("authorization:")) == 0;
	return ways;
}

static int check_credentials(const struct destination *destination, struct error *err)
{
	const struct protocol *protocol = destination->protocol;

	if (destination->tenant && !protocol->tenant_header)
		return error_set(err, -EINVAL, "tenant: %s has no tenants; leave it out, or use headers",
		                 protocol->name);
	if ((destination->service_account_file || destination->token_url) && !protocol->oauth_scope)
		return error_set(err, -EINVAL,
		                 "service_account_file and token_url are for cloud-profiler; use token_file");
	if (destination->password_file && !destination->username)
		return error_set(err, -EINVAL, "password_file needs a username");
	if (count_credentials(destination) > 1)
		return error_set(
			err, -EINVAL,
			"there are several credentials; give one of username, token_file, "
			"service_account_file, token_url, an Authorization header and a user in the URL");
	if (destination->key_file && !destination->cert_file)
		return error_set(err, -EINVAL, "key_file needs a cert_file");
	if (destination->cert_file && !text_after(destination->url, "https://"))
		return error_set(err, -EINVAL, "cert_file has no use without TLS; give an https:// URL");
	return 0;
}

int destination_route(const struct destination *destination, const char *project, struct route *ret,
                      struct error *err)
{
	struct protocol_options options = {
		.project = destination->project ?: project,
		.max_bytes = destination->max_request_bytes,
		.max_age_ns = destination->max_age_ns,
	};
	int r = destination->transport ? transport_parse(destination->transport, &options.transport, err) : 0;

	if (r == 0 && destination->compression)
		r = compression_parse(destination->compression, &options.compression, err);
	return r ?: route_init(ret, destination->protocol, &options, url_port(destination->url), err);
}

/* The variables of Google's own clients, so that KIND=URL is enough for Cloud Profiler too. */
static int take_google_variables(struct destination *destination, struct error *err)
{
	const char *key = getenv("GOOGLE_APPLICATION_CREDENTIALS"), *project = getenv("GOOGLE_CLOUD_PROJECT");
	int r = 0;

	if (key && !count_credentials(destination))
		r = destination_set(destination, "service_account_file", key, err);
	if (r == 0 && project && !destination->project)
		r = destination_set(destination, "project", project, err);
	return r;
}

int destination_finish(struct destination *destination, struct error *err)
{
	const struct protocol *protocol = destination->protocol;
	struct route route;
	int r = 0;

	if (!protocol)
		return error_set(err, -EINVAL,
		                 "the destination has no kind; add one, such as kind: pyroscope");
	if (!destination->url &&
	    (r = destination_set(destination, "url", protocol->default_url ?: "", err)) < 0)
		return r;
	if (!destination->url)
		return error_set(err, -EINVAL, "the destination has no url; add the server's base URL");
	if (protocol->oauth_scope && (r = take_google_variables(destination, err)) < 0)
		return r;

	/* A key file names its project when it is read. */
	const char *project = destination->service_account_file ? "from-the-key" : NULL;
	if ((r = check_credentials(destination, err)) < 0 ||
	    (r = destination_route(destination, project, &route, err)) < 0 || destination->name)
		return r;
	destination->name_is_supplied = true;
	return destination_set(destination, "name", protocol->name, err);
}

/* No message repeats the URL, which may hold a password. */
int destination_parse(const char *text, struct destination *ret, struct error *err)
{
	scoped_value(destination_done) struct destination destination = { 0 };
	size_t length = strcspn(text, "=:/@");
	scoped(free) char *kind = strndup(text, length);

	if (!kind)
		return error_no_memory(err);
	if (text[length] != '=' || !length)
		return error_set(err, -EINVAL,
		                 "a destination is KIND=URL, such as pyroscope=http://localhost:4040");

	int r = destination_set(&destination, "kind", kind, err)
	                ?: destination_set(&destination, "url", text + length + 1, err)
	                           ?: destination_finish(&destination, err);
	if (r < 0)
		return r;
	*ret = destination;
	destination = (struct destination){ 0 };
	return 0;
}

/* Without the scheme, so that the backlog of a wrong one is sent once it is corrected. */
char *destination_identity(const struct destination *destination)
{
	scoped(free) char *url = url_public(destination->url);
	const char *part = destination->tenant ?: destination->project;
	const char *name = destination->shares_address ? destination->name : "";
	char *identity;

	if (!url || asprintf(&identity, "%s=%s%s%s%s%s", destination->protocol->name, strstr(url, "//") + 2,
	                     part ? " " : "", part ?: "", *name ? " as " : "", name) < 0)
		return NULL;
	return identity;
}
