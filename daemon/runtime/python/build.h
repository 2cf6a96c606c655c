/* What one file that holds CPython says about itself. Its exported symbols are enough. */
#pragma once

#include "runtime/python/layouts.h"
#include "unwind/unwind.h"

enum {
	PYTHON_MAX_EVAL_PARTS = 4
};

/* Addresses are ELF addresses. */
struct python_build {
	char release[32];                     /* for messages */
	const struct python_version *version; /* NULL if it is not known; then nothing below is set */
	struct python_layout layout;
	uint64_t runtime_address;

	/* The starts of _PyEval_EvalFrameDefault and, before 3.11, of the parts that were split off it. */
	uint64_t eval_parts[PYTHON_MAX_EVAL_PARTS];
};

/* Returns 0, also for a version that is not known; or fails as source_fetch() does. */
int python_build_read(const struct code *code, struct python_build *ret);
