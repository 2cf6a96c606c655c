/* Base64, as in RFC 4648. Both functions append, and a failed allocation is sticky in `out`. */
#pragma once

#include "base/buffer.h"

enum base64_form {
	BASE64_USUAL,
	BASE64_URL, /* with '-' and '_', and without padding */
};

void base64_encode(const void *bytes, size_t size, enum base64_form form, struct buffer *out);

/* Reads either form, padded or not. Returns false if the text is not base64. */
bool base64_decode(const char *text, struct buffer *out);
