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

int labels_set(struct labels *labels, const char *key, const char *value)
{
	scoped(free) char *own_key = strdup(key);
	scoped(free) char *own_value = strdup(value ?: "");
	size_t at = 0;

	if (!own_key || !own_value || array_reserve(labels, labels->count + 1) < 0)
		return -ENOMEM;
	text_make_utf8(own_key);
	text_make_utf8(own_value);

	while (at < labels->count && strcmp(labels->items[at].key, own_key) < 0)
		at++;
	if (at < labels->count && text_equal(labels->items[at].key, own_key))
		remove_at(labels, at);
	if (!*own_value)
		return 0;
	memmove(&labels->items[at + 1], &labels->items[at], (labels->count++ - at) * sizeof(struct label));
	labels->items[at] = (struct label){ take(own_key), take(own_value) };
	return 0;
}

void labels_remove(struct labels *labels, const char *key)
{
	for (size_t at = 0; at < labels->count; at++)
		if (text_equal(labels->items[at].key, key)) {
			remove_at(labels, at);
			return;
		}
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
	array_each(label, labels)
		if (text_equal(label->key, key))
			return label->value;
	return NULL;
}

void labels_encode(const struct labels *labels, struct buffer *out)
{
	array_each(label, labels) {
		buffer_append(out, label->key, strlen(label->key) + 1);
		buffer_append(out, label->value, strlen(label->value) + 1);
	}
}
