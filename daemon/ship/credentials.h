/* A destination's Authorization header, and keeping its secrets out of messages. */
#pragma once

#include "ship/oauth.h"

/* All zeros to begin with. */
struct credentials {
	struct buffer header; /* the whole line; empty if there is none */
	struct buffer secret; /* the password or token in it */
	struct oauth oauth;
};

void credentials_done(struct credentials *credentials);

/* Call it before each request: it reads the files anew, and renews a token that is due. */
int credentials_refresh(struct credentials *credentials, const struct destination *destination,
                        struct http_watch watch, struct error *err);

/* Overwrites with stars whatever a server's words repeat of the secrets, in whole or in part. */
void credentials_redact(const struct credentials *credentials, const struct destination *destination,
                        char *text);
