/* Google's OAuth access tokens: for a service account's key, or from the platform's token endpoint. */
#pragma once

#include "base/file.h"
#include "ship/http.h"

/* All zeros has no token yet. */
struct oauth {
	char *token;
	struct file_stamp key_stamp;
	int64_t renew_ns, expiry_ns; /* since boot, which a step of the wall clock leaves alone */
};

/* Also makes it forget a token that the collector has turned down. */
void oauth_done(struct oauth *oauth);

/* Sees to it that `token` is valid. It is renewed after three quarters of its life, or with a new key. */
int oauth_refresh(struct oauth *oauth, const struct destination *destination, struct http_watch watch,
                  struct error *err);

/* The project that a service account's key names. */
int oauth_key_project(const char *path, char **ret, struct error *err);
