/* The labels of a whole profile, such as service_name and host. All zeros is an empty set. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

struct label {
	char *key;
	char *value;
};

/* Sorted by key. Keys and values are UTF-8, and no value is empty. */
struct labels {
	struct label *items;
	size_t count, capacity;
};

void labels_done(struct labels *labels);

/* Adds or replaces. A value that is NULL or empty removes the label. Returns 0 or -ENOMEM. */
int labels_set(struct labels *labels, const char *key, const char *value);
int labels_set_all(struct labels *labels, const struct labels *more);
void labels_remove(struct labels *labels, const char *key);

/* Returns NULL if there is no such label. */
const char *labels_get(const struct labels *labels, const char *key);

/* Appends KEY NUL VALUE NUL for each label: equal sets give equal bytes. */
void labels_encode(const struct labels *labels, struct buffer *out);
