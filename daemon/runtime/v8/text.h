/* V8's strings, in all their representations. */
#pragma once

#include "runtime/v8/heap.h"

struct v8_string_visitor {
	void (*visit)(void *context, const uint16_t *units, size_t count);
	void *context;
};

/* Negative if the object is no string. */
int32_t v8_string_length(struct v8_heap *heap, uint64_t string);

/* Hands over the first `count` UTF-16 units, piece by piece. Returns whether all could be read. */
bool v8_string_visit(struct v8_heap *heap, uint64_t string, uint32_t count,
                     const struct v8_string_visitor *visitor);

/* Printable UTF-8, cut after `max_units`, for the caller to free. NULL if it is no string or unreadable. */
char *v8_string_text(struct v8_heap *heap, uint64_t string, uint32_t max_units);
