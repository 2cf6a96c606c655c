/* The names of scripts and where their lines begin. V8 seldom keeps the latter, so the source is read. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "runtime/v8/heap.h"

struct v8_script {
	char *file;
	int64_t first_line;
	ARRAY(uint32_t) line_starts;
	uint32_t length; /* 0 if the source could not be read */
};

/* All zeros is empty. */
struct v8_scripts {
	struct map by_key;
	size_t bytes;
};

void v8_scripts_done(struct v8_scripts *scripts);

/* Empties the cache if it has passed its ceiling. */
void v8_scripts_trim(struct v8_scripts *scripts);

/* Valid until the cache is trimmed. NULL if the script cannot be read. */
const struct v8_script *v8_scripts_get(struct v8_scripts *scripts, struct v8_heap *heap, uint32_t tid,
                                       uint64_t object);

/* 0 if it is not known. */
uint32_t v8_script_line(const struct v8_script *script, int64_t position);
