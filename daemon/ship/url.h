/* URLs, which may hold secrets, and header values. */
#pragma once

#include "base/buffer.h"

/* The URL without credentials, query or last slash, to be shown. NULL if it is not an HTTP URL. */
char *url_public(const char *url);

/* Returns whether it has a user, and appends both parts, decoded, to the buffers that are not NULL. */
bool url_credentials(const char *url, struct buffer *user, struct buffer *password);

/* 0 if it names none. */
unsigned url_port(const char *url);

bool url_is_proxy(const char *url);

/* Adds `path` to the URL's own, unless that ends with it already. NULL if the URL is not valid. */
char *url_with_path(const char *url, const char *path);

/* Whether it is free of control characters, which could start another header. */
bool text_fits_header(const char *text);
