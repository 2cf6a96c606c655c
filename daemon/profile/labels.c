#include "profile/labels.h"

#include "base/scope.h"
#include "base/text.h"

void labels_done(struct labels *labels)
{
	array_each(label, labels) {
		free(label->key);
		free(label->value);
	}
	array_done(labels);
}

static void remove_at(struct labels *labels, size_t at)
{
	free(labels->items[at].key);
	free(labels->items[at].value);
	labels->count--;
	memmove(&labels->items[at], &labels->items[at + 1], (labels->count - at) * sizeof(struct label));
}

/* Where the key is, or would be. */
static size_t place_of(const struct labels *labels, const char *key)
{
	size_t low = 0, high = labels->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(labels->items[middle].key, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool is_at(const struct labels *labels, size_t at, const char *key)
{
	return at < labels->count && text_equal(labels->items[at].key, key);
}

int labels_set(struct labels *labels, const char *key, const char *value)
{
	scoped(free) char *own_key = strdup(key);
	scoped(free) char *own_value = strdup(value ?: "");

	if (!own_key || !own_value || array_reserve(labels, labels->count + 1) < 0)
		return -ENOMEM;
	text_make_utf8(own_key);
	text_make_utf8(own_value);

	size_t at = place_of(labels, own_key);
	if (is_at(labels, at, own_key))
		remove_at(labels, at);
	if (!*own_value)
		return 0;
	memmove(&labels->items[at + 1], &labels->items[at], (labels->count++ - at) * sizeof(struct label));
	labels->items[at] = (struct label){ take(own_key), take(own_value) };
	return 0;
}

void labels_remove(struct labels *labels, const char *key)
{
	size_t at = place_of(labels, key);

	if (is_at(labels, at, key))
		remove_at(labels, at);
}

int labels_set_all(struct labels *labels, const struct labels *more)
{
	array_each(label, more)
		if (labels_set(labels, label->key, label->value) < 0)
			return -ENOMEM;
	return 0;
}

const char *labels_get(const struct labels *labels, const char *key)
{
	size_t at = place_of(labels, key);

	return is_at(labels, at, key) ? labels->items[at].value : NULL;
}

void labels_encode(const struct labels *labels, struct buffer *out)
{
	array_each(label, labels) {
		buffer_append(out, label->key, strlen(label->key) + 1);
		buffer_append(out, label->value, strlen(label->value) + 1);
	}
}
