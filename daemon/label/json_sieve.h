/*
 * Reads JSON of any length in pieces, and keeps only the members that a shape names. The rest is never
 * held in memory, be it a pod's environment or a megabyte of arguments.
 */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/scope.h"

DEFINE_SCOPED(json_t *, json_decref)

/* A list of members, which ends with one that has no key. An array's elements have the array's shape. */
struct json_shape {
	const char *key;
	const struct json_shape *members; /* NULL keeps the whole value */
	bool is_streamed; /* its objects are passed on one by one, and left out of the document */
};

enum {
	JSON_SIEVE_MAX_KEPT_BYTES = 512 * 1024, /* of one value that is passed on */
	JSON_SIEVE_MAX_DEPTH = 16,              /* of the shaped levels */
};

/* The value is borrowed, and NULL if it is malformed or too large. */
typedef void json_handler(void *context, json_t *value);

/* Set the first four fields, and leave the others zero. */
struct json_sieve {
	const struct json_shape *shape; /* of each document; its key is not used */
	json_handler *on_document;
	json_handler *on_streamed;
	void *context;

	struct json_level {
		const struct json_shape *shape;
		size_t start; /* in `kept` */
		bool is_array;
	} levels[JSON_SIEVE_MAX_DEPTH];
	size_t depth;
	enum {
		SIEVE_BETWEEN,
		SIEVE_IN_KEY,
		SIEVE_BEFORE_VALUE,
		SIEVE_IN_VALUE,
	} state;
	const struct json_shape *member; /* of the value that is being read; NULL if it is skipped */
	size_t value_depth;
	bool in_string, escaped, overflowed;
	char key[64];
	size_t key_length;
	struct buffer kept;
};

void json_sieve_done(struct json_sieve *sieve);

/* Documents may follow one another. Returns false if the bytes are not JSON objects or arrays. */
bool json_sieve_feed(struct json_sieve *sieve, const char *bytes, size_t size);

/* Whether no document is open. */
bool json_sieve_is_idle(const struct json_sieve *sieve);

/* The text of an object's member, or "" if there is no such text. The object may be NULL. */
const char *json_text(const json_t *object, const char *key);
