/* All that the delivery loop knows of a kind of collector. */
#pragma once

#include "profile/labels.h"
#include "profile/profile.h"

/* What one request carries. */
struct shipment {
	const char *type;
	const struct labels *labels;
	struct profile *profile; /* the encoder may change it */

	/* Above 0 for the parts of a profile that was split; they differ within one profile. */
	uint32_t part;
};

struct protocol {
	const char *name;
	const char *path; /* appended to the base URL */
	const char *content_type;

	/* Appends the request's body. -EFBIG: too large for the collector; it is then split. */
	int (*encode)(const struct shipment *shipment, struct buffer *out, struct error *err);
};

extern const struct protocol pyroscope_protocol;
