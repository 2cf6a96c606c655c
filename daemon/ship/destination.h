/* Where profiles go and how, as the user set it. docs/shipping.md describes each key. */
#pragma once

#include <stdbool.h>

#include "base/scope.h"
#include "ship/protocol.h"

enum {
	DESTINATION_NAME_MAX_BYTES = 63
};

/* Owned texts. */
struct destination_list {
	char **items;
	size_t count, capacity;
};

bool destination_list_has(const struct destination_list *list, const char *text);

/* All zeros is empty. A text that is NULL and a number that is 0 were not set. It owns all it holds. */
struct destination {
	char *name; /* for logs and metrics; never secret */
	bool name_is_supplied;
	bool shares_address; /* with an earlier one of its list, so its name is part of its identity */
	const struct protocol *protocol;
	char *url; /* may hold a password: show only url_public() of it */

	char *username, *password_file, *token_file, *tenant;
	struct destination_list headers; /* "Name: value"; may be secret */
	char *ca_file, *cert_file, *key_file;
	char *proxy_url; /* may hold a password; "none" overrides the environment */

	int64_t connect_timeout_ns, timeout_ns;
	int64_t spread_ns;                                  /* DESTINATION_OFF: send at once */
	int64_t max_age_ns;                                 /* DESTINATION_OFF: no limit */
	uint64_t drain_bytes_per_second, max_request_bytes; /* both before compression */

	struct destination_list types, sample_labels;

	char *transport;   /* "http" or "grpc" */
	char *compression; /* "gzip", "zstd" or "none" */

	/* For Cloud Profiler. */
	char *project, *service_account_file, *token_url;
};

enum {
	DESTINATION_OFF = -1
};

void destination_done(struct destination *destination);
int destination_copy(struct destination *ret, const struct destination *from, struct error *err);
bool destination_equal(const struct destination *a, const struct destination *b);

enum key_shape {
	KEY_SCALAR,
	KEY_LIST, /* destination_set() for each item */
	KEY_MAP,  /* destination_set_entry() for each pair */
};

struct destination_key {
	const char *name;
	enum key_shape shape;

	/* Private. */
	const struct key_type *type;
	size_t offset;
};

/* Ends with a key that has no name. */
extern const struct destination_key destination_keys[];

/* NULL if there is no such key. */
const struct destination_key *destination_find_key(const char *name);

/*
 * Sets a scalar or adds to a list; an empty text does nothing.
 * -ENOENT: no such key. -EINVAL: a bad value. The message does not
 * name the key, and never repeats a value that may be secret.
 */
int destination_set(struct destination *destination, const char *key, const char *text, struct error *err);
int destination_set_entry(struct destination *destination, const char *key, const char *name,
                          const char *text, struct error *err);

/* After the last key: checks that they fit together, and supplies a name. Reads no file. */
int destination_finish(struct destination *destination, struct error *err);

/* `project` may be NULL, and counts if the destination has none. */
int destination_route(const struct destination *destination, const char *project, struct route *ret,
                      struct error *err);

/* Reads KIND=URL into a finished destination. */
int destination_parse(const char *text, struct destination *ret, struct error *err);

/* What its position in the store is kept under: its kind, public URL and tenant or project. */
char *destination_identity(const struct destination *destination);
