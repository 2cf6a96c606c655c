/* Reads a goroutine's pprof labels. A set never changes once it is made. */
#pragma once

#include "pipeline/sources/go/program.h"

/* As in a go_thread, and within its limits. */
struct go_label_set {
	size_t count, size;
	uint8_t encoded[GO_MAX_LABEL_BYTES];
};

/* A label that cannot be read is left out. */
void go_label_set_read(const struct go_program *program, uint64_t address, struct go_label_set *ret);
