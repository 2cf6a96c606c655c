#include "label/json_sieve.h"

#include "base/text.h"

void json_sieve_done(struct json_sieve *sieve)
{
	buffer_done(&sieve->kept);
}

static bool is_space(char c)
{
	return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static bool opens(char c)
{
	return c == '{' || c == '[';
}

static bool closes(char c)
{
	return c == '}' || c == ']';
}

static void keep(struct json_sieve *sieve, char c)
{
	if (sieve->kept.size < JSON_SIEVE_MAX_KEPT_BYTES)
		buffer_append(&sieve->kept, &c, 1);
	else
		sieve->overflowed = true;
}

static void keep_comma_if_due(struct json_sieve *sieve)
{
	if (sieve->kept.size && !strchr("{[:", sieve->kept.bytes[sieve->kept.size - 1]))
		keep(sieve, ',');
}

/* Returns whether the string goes on after this byte. */
static bool follow_string(struct json_sieve *sieve, char c)
{
	bool ends = c == '"' && !sieve->escaped;

	sieve->escaped = c == '\\' && !sieve->escaped;
	return !ends;
}

static void pass_on(struct json_sieve *sieve, size_t start, json_handler *handler)
{
	const char *text = buffer_text(&sieve->kept) + start;
	size_t size = sieve->kept.size - start, comma = *text == ',';
	bool is_whole = !sieve->overflowed && !sieve->kept.failed;
	scoped(json_decref) json_t *value =
		is_whole ? json_loadb(text + comma, size - comma, JSON_ALLOW_NUL, NULL) : NULL;

	handler(sieve->context, value);
	buffer_truncate(&sieve->kept, start);
	sieve->overflowed = start >= JSON_SIEVE_MAX_KEPT_BYTES;
}

static bool close_level(struct json_sieve *sieve, char c)
{
	const struct json_level *level = &sieve->levels[--sieve->depth];

	if (level->is_array != (c == ']'))
		return false;
	keep(sieve, c);
	if (!level->is_array && level->shape->is_streamed)
		pass_on(sieve, level->start, sieve->on_streamed);
	else if (!sieve->depth)
		pass_on(sieve, 0, sieve->on_document);
	return true;
}

static bool read_between(struct json_sieve *sieve, char c);

static bool read_value(struct json_sieve *sieve, char c)
{
	bool is_bare = !sieve->in_string && !sieve->value_depth;

	if (is_bare && (c == ',' || closes(c) || is_space(c))) {
		sieve->state = SIEVE_BETWEEN;
		return read_between(sieve, c);
	}
	if (sieve->member)
		keep(sieve, c);
	if (sieve->in_string)
		sieve->in_string = follow_string(sieve, c);
	else if (c == '"')
		sieve->in_string = true;
	else if (opens(c))
		sieve->value_depth++;
	else if (closes(c))
		sieve->value_depth--;
	return true;
}

static bool begin_value(struct json_sieve *sieve, const struct json_shape *shape, char c)
{
	size_t start = sieve->kept.size;

	if (c == ',' || closes(c))
		return false;
	if (shape)
		keep_comma_if_due(sieve);
	if (!shape || !shape->members || !opens(c)) {
		sieve->member = shape;
		sieve->state = SIEVE_IN_VALUE;
		return read_value(sieve, c);
	}
	if (sieve->depth == JSON_SIEVE_MAX_DEPTH)
		return false;
	sieve->levels[sieve->depth++] = (struct json_level){ shape, start, c == '[' };
	sieve->state = SIEVE_BETWEEN;
	keep(sieve, c);
	return true;
}

static bool read_between(struct json_sieve *sieve, char c)
{
	if (is_space(c))
		return true;
	if (!sieve->depth)
		return opens(c) && begin_value(sieve, sieve->shape, c);
	if (c == ',')
		return true;
	if (closes(c))
		return close_level(sieve, c);

	const struct json_level *level = &sieve->levels[sieve->depth - 1];
	if (level->is_array)
		return begin_value(sieve, level->shape, c);
	sieve->state = SIEVE_IN_KEY;
	sieve->key_length = 0;
	return c == '"';
}

static void end_key(struct json_sieve *sieve)
{
	const struct json_shape *member = sieve->levels[sieve->depth - 1].shape->members;

	sieve->key[sieve->key_length] = 0;
	while (member->key && !text_equal(member->key, sieve->key))
		member++;
	sieve->member = member->key ? member : NULL;
	sieve->state = SIEVE_BEFORE_VALUE;
	if (!sieve->member)
		return;
	keep_comma_if_due(sieve);
	keep(sieve, '"');
	for (const char *letter = member->key; *letter; letter++)
		keep(sieve, *letter);
	keep(sieve, '"');
	keep(sieve, ':');
}

static bool read_byte(struct json_sieve *sieve, char c)
{
	switch (sieve->state) {
	case SIEVE_BETWEEN:
		return read_between(sieve, c);
	case SIEVE_IN_KEY:
		if (!follow_string(sieve, c))
			end_key(sieve);
		else if (sieve->key_length < sizeof(sieve->key) - 1)
			sieve->key[sieve->key_length++] = c;
		return true;
	case SIEVE_BEFORE_VALUE:
		return c == ':' || is_space(c) || begin_value(sieve, sieve->member, c);
	case SIEVE_IN_VALUE:
		return read_value(sieve, c);
	}
	return false;
}

bool json_sieve_feed(struct json_sieve *sieve, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (!read_byte(sieve, bytes[i]))
			return false;
	return true;
}

bool json_sieve_is_idle(const struct json_sieve *sieve)
{
	return !sieve->depth;
}

const char *json_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}
