/*
 * All that the delivery loop knows of collectors: where a request goes, how its body is made, and
 * what an answer means. Nothing here does I/O or keeps state. docs/collectors.md has the rules.
 */
#pragma once

#include "profile/labels.h"
#include "profile/profile.h"

enum transport {
	TRANSPORT_DEFAULT,
	TRANSPORT_HTTP,
	TRANSPORT_GRPC,
};

enum compression {
	COMPRESSION_DEFAULT,
	COMPRESSION_NONE,
	COMPRESSION_GZIP,
	COMPRESSION_ZSTD,
};

/* These read the words of the configuration: http, grpc; none, gzip, zstd. They return 0 or -EINVAL. */
int transport_parse(const char *text, enum transport *ret, struct error *err);
int compression_parse(const char *text, enum compression *ret, struct error *err);

/* What a user may set. All zeros gives the protocol's defaults. */
struct protocol_options {
	enum transport transport;
	enum compression compression;
	const char *project; /* Cloud Profiler's */
	uint64_t max_bytes;  /* of the profiles in one request, uncompressed */
	int64_t max_age_ns;  /* below 0: no limit */
};

enum {
	ROUTE_MAX_HEADERS = 5
};

/* A protocol with its options resolved. It owns no memory, and may be copied. */
struct route {
	const struct protocol *protocol;

	/* Requests are POSTs to the base URL with this path appended. */
	char path[128];
	const char *headers[ROUTE_MAX_HEADERS + 1]; /* "Name: value", the content type too; ends with NULL */
	bool grpc;                                  /* needs HTTP/2, by prior knowledge if there is no TLS */

	size_t max_shipments; /* in one request; above 1 only where a request is taken whole or not at all */
	uint64_t max_bytes;
	int64_t max_age_ns; /* the collector refuses a profile that started longer ago; 0 if it takes any */

	enum compression compression;
	char project[64];
};

/* One profile on its way. */
struct shipment {
	const char *type;
	const struct labels *labels;
	const struct profile *profile;

	/* Above 0 for the parts of a profile that was split; they differ within one profile. */
	uint32_t part;
	unsigned form; /* below route_form_count() */
};

/* What came back. Start it with REPLY_INIT. */
struct reply {
	long status;     /* HTTP's; 0 if there was no answer */
	int grpc_status; /* -1 if there was none */
	char content_type[64];
	char grpc_message[2048];
	char grpc_details[1024]; /* base64 */
	uint8_t body[4096];      /* its start */
	size_t body_size;
};

#define REPLY_INIT ((struct reply){ .grpc_status = -1 })

/* Takes each line of the headers and the trailers, with or without its line end. */
void reply_add_header(struct reply *reply, const char *line, size_t size);
void reply_add_body(struct reply *reply, const void *bytes, size_t size);

enum outcome_kind {
	OUTCOME_TAKEN,     /* perhaps in part: see `rejected`. It must not be sent again. */
	OUTCOME_RETRY,     /* about the collector, its address or the credentials: no limit on attempts */
	OUTCOME_SUSPECT,   /* an outage, or a request that the collector fails on: try a few times */
	OUTCOME_TOO_LARGE, /* nothing was stored; send it in smaller requests */
	OUTCOME_TOO_OLD,   /* past the collector's age limit */
	OUTCOME_REFUSED,   /* nothing was stored, and never will be; of several shipments, some may pass alone
	                    */
};

struct outcome {
	enum outcome_kind kind;
	bool unauthenticated;   /* with OUTCOME_RETRY: a fresh token may help */
	int64_t retry_after_ns; /* asked for in the body or the trailers, beside any Retry-After header */
	uint64_t rejected;      /* with OUTCOME_TAKEN: profiles that the collector says it dropped */

	/* One printable line: the status and the collector's words. Empty for a plain success or no answer.
	 */
	char text[256];
};

struct protocol {
	const char *name;          /* the KIND of KIND=URL */
	const char *schema;        /* the version of the wire format, for logs and --version */
	const char *default_url;   /* or NULL */
	const char *tenant_header; /* its name, or NULL if there are no tenants */
	const char *oauth_scope;   /* NULL unless the collector wants Google's OAuth tokens */

	/* Reached through the functions below. */
	int (*resolve)(const struct protocol_options *options, struct route *route, struct error *err);
	unsigned (*form_count)(const char *type); /* NULL: always 1 */
	int (*write)(const struct route *route, const struct shipment *shipments, size_t count,
	             struct buffer *out, struct error *err);
	void (*read)(const struct route *route, const struct reply *reply,
	             struct outcome *outcome); /* optional */
};

extern const struct protocol pyroscope_protocol, parca_protocol, otlp_protocol, cloud_profiler_protocol;

/* Ends with NULL. */
extern const struct protocol *const all_protocols[];

/* Returns 0, or -EINVAL with a message that lists the kinds. */
int protocol_find(const char *kind, const struct protocol **ret, struct error *err);

/*
 * `port` is the URL's, or 0: OTLP's transport is by default gRPC on 4317 and HTTP elsewhere.
 * -EINVAL: the protocol cannot have one of the options, or lacks one; the message starts with its key.
 */
int route_init(struct route *route, const struct protocol *protocol, const struct protocol_options *options,
               unsigned port, struct error *err);

/* How many shipments a profile of this type makes: 0 if the collector has no place for it. */
unsigned route_form_count(const struct route *route, const char *type);

static inline bool route_takes_type(const struct route *route, const char *type)
{
	return route_form_count(route, type) > 0;
}

/*
 * Appends the whole body of a request, framed and compressed, for 1 to `max_shipments` shipments.
 * -EFBIG: too large; halve the list, or split the one profile. -ENOMSG: there is nothing to send.
 * -EBADMSG: the collector has no form for it.
 */
int route_encode(const struct route *route, const struct shipment *shipments, size_t count,
                 struct buffer *out, struct error *err);

/* A gRPC status counts even if the transfer then failed, so call it whatever the HTTP client returned. */
struct outcome route_judge(const struct route *route, const struct reply *reply);
