/*
 * Appends compact JSON to a buffer, commas included: `struct json_writer json = { .out = &buffer };`.
 * Check the buffer's `failed` at the end. The text is valid UTF-8 whatever goes in, and has no '<',
 * '>', '&' or control character, so it can stand in an HTML <script> element or on a terminal.
 * The prefix keeps these names apart from Jansson's.
 */
#pragma once

#include "base/buffer.h"

struct json_writer {
	struct buffer *out;
	bool after_value;
};

void jw_begin_object(struct json_writer *json);
void jw_end_object(struct json_writer *json);
void jw_begin_array(struct json_writer *json);
void jw_end_array(struct json_writer *json);

/* In an object, a key comes before each value. Returns `json`: `jw_int(jw_key(json, "n"), 1);`. */
struct json_writer *jw_key(struct json_writer *json, const char *key);

/* NULL is written as null. */
void jw_string(struct json_writer *json, const char *text);
void jw_int(struct json_writer *json, int64_t number);

/* Up to 15 significant digits. What is not finite is written as null. */
void jw_double(struct json_writer *json, double number);
void jw_bool(struct json_writer *json, bool value);
void jw_null(struct json_writer *json);

/* A value that is JSON already. */
void jw_raw(struct json_writer *json, const char *text);
