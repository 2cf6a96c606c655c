/* Turns profiles into bodies, and grows the dictionary that they share. All zeros is empty. */
#pragma once

#include "profile/profile.h"
#include "store/body.h"
#include "store/dictionary.h"

struct encoder {
	struct intern tables[TABLE_COUNT]; /* of encoded records */
	struct pairs nodes;

	/* How much of the above earlier parts hold. */
	uint32_t written[TABLE_COUNT];
	size_t written_nodes;
};

/* After a failure of the functions below, this is all that may be done with the encoder. */
void encoder_done(struct encoder *encoder);

/* Appends the profile's body. Returns 0 or -ENOMEM. */
int encoder_add_profile(struct encoder *encoder, const struct profile *profile, struct buffer *out);

/* Appends what the dictionary has gained since the last part. Returns false if that is nothing. */
bool encoder_take_part(struct encoder *encoder, struct buffer *strings, struct buffer *frames);

size_t encoder_memory_bytes(const struct encoder *encoder);
