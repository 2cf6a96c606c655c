/*
 * The tables that all profiles of one OTLP request share. Equal entries get one index, also across
 * profiles, and only what is asked for goes in. All zeros is an empty one; failure is sticky.
 */
#pragma once

#include "base/buffer.h"
#include "otlp.pb-c.h"
#include "profile/profile.h"

struct otlp_dictionary {
	struct intern tables[OTLP__TABLE__STACKS + 1]; /* of packed records, by field number */
	bool failed;

	/* The profile whose IDs are being translated, and the indices that they have so far. */
	const struct profile *profile;
	uint32_t *locations, *functions, *mappings;

	/* Room for the parts of one record. */
	struct buffer packed;
	ARRAY(uint32_t) frames;
	ARRAY(Otlp__Line) lines;
	ARRAY(Otlp__Line *) line_pointers;
};

void otlp_dictionary_done(struct otlp_dictionary *dictionary);

/* The IDs that follow are this profile's. */
void otlp_dictionary_use(struct otlp_dictionary *dictionary, const struct profile *profile);

/* These return an index. */
uint32_t otlp_add_string(struct otlp_dictionary *dictionary, const char *text);
uint32_t otlp_add_stack(struct otlp_dictionary *dictionary, uint32_t stack);

/* Text, or if that is NULL, a number with its unit. */
uint32_t otlp_add_attribute(struct otlp_dictionary *dictionary, const char *key, const char *text,
                            int64_t number, const char *unit);

/* Appends the ProfilesDictionary message. */
void otlp_dictionary_encode(const struct otlp_dictionary *dictionary, struct buffer *out);

/* The same choice as a value. It borrows the text. */
Otlp__Value otlp_value(const char *text, int64_t number);
