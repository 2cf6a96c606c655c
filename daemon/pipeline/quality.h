/* For each binary, how many stacks end in it too early and how many of its frames lack a name. */
#pragma once

#include <stdio.h>

#include "base/intern.h"
#include "symbol/symbolizer.h"
#include "unwind/unwind.h"

struct binary_quality {
	const char *path;
	uint64_t stacks; /* that pass through it */
	uint64_t cut[UNWIND_END_COUNT];
	uint64_t frames, unnamed_frames;
	uint64_t last_stack; /* keeps one stack from counting twice */
	enum symbol_detail detail;
	const char *build_id;
	const char *problem; /* with its names, or NULL */
};

/* All zeros is an empty report. */
struct quality {
	struct intern paths, texts;
	ARRAY(struct binary_quality) binaries;
	uint64_t stack_serial;
};

void quality_done(struct quality *quality);

/* The entry for a path, valid until the next call. Returns NULL when out of memory. */
struct binary_quality *quality_of(struct quality *quality, const char *path);

/* A copy of the text that lives as long as the report. */
const char *quality_keep_text(struct quality *quality, const char *text);

/* A table with the busiest binary first, then each shortfall's cause and remedy. Nothing can be added after
 * it. */
void quality_print(struct quality *quality, FILE *out);
