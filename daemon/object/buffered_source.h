/* Turns a walk over a file in many small reads into a few large ones. */
#pragma once

#include "object/source.h"

enum {
	BUFFERED_SOURCE_BYTES = 16384
};

struct buffered_source {
	struct source source;
	const struct source *inner;
	struct read_buffer {
		uint64_t offset, size;
		uint8_t bytes[BUFFERED_SOURCE_BYTES];
	} *buffer, storage; /* reading through a constant source changes it */
};

/* The result must not be moved. */
void buffered_source_init(struct buffered_source *buffered, const struct source *inner);
