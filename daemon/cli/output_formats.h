/* The formats that -o can write. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

struct output_format {
	const char *name;
	const char *extensions[4];
	bool is_binary;

	/* Appends the whole file. NULL for text and JSON, which a command prints in its own way. */
	int (*write)(const struct profile *profile, struct buffer *out, struct error *err);
};

/* -EINVAL, with a list of the names, if there is no such format. */
int output_format_by_name(const char *name, const struct output_format **ret, struct error *err);

/* Returns NULL if no format has the path's extension. */
const struct output_format *output_format_by_extension(const char *path);

/* Whether the extension promises a format that other profilers write and we do not. */
bool output_format_is_foreign(const char *path);
