/* A request and its reply as plain data, which can go to another thread and knows nothing of sockets. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"
#include "store/selection.h"

struct parameter {
	char *name, *value;
};

struct request {
	char *path; /* decoded */
	ARRAY(struct parameter) parameters;
	int64_t arrival_ns; /* on the wall clock */
	bool accepts_gzip;
};

void request_done(struct request *request);

/* Both as they stand in the URL; `query` may be NULL. -EINVAL if either is malformed. */
int request_parse(struct request *request, const char *path, const char *query, struct error *err);

/* The first value of a parameter, or NULL if it is missing or empty. */
const char *request_text(const struct request *request, const char *name);

/* Whether it has format=json. */
bool request_wants_json(const struct request *request);

/* Leaves `*value` alone if the parameter is missing. */
int request_number(const struct request *request, const char *name, uint64_t least, uint64_t most,
                   uint64_t *value, struct error *err);

/* From `type`, `from`, `to` and each `match`. The selection borrows from the request. */
int request_selection(const struct request *request, const char *default_type, struct selection *ret,
                      struct error *err);

#define CONTENT_BINARY "application/octet-stream"
#define CONTENT_JSON "application/json"
#define CONTENT_TEXT "text/plain; charset=utf-8"

struct reply {
	const char *content_type; /* static text */
	struct buffer body;
	struct buffer file_name; /* of a download; needs no quoting */
	bool is_gzipped;
};

void reply_done(struct reply *reply);

/* Compresses a large reply of text if the client allows: it may go through a slow tunnel. */
int reply_compress(struct reply *reply, const struct request *request, struct error *err);

/* As pprof, or as the page's JSON if the request wants that. */
int reply_with_profile(struct reply *reply, const struct request *request, const struct profile *profile,
                       struct error *err);
