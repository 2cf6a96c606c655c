/* Puts a thread's Python frames in the place of the native frames of the interpreter's loop. */
#pragma once

#include "runtime/python/build.h"

/* One Python frame. */
struct python_frame {
	void *named;

	/* On the last of the frames that one native frame runs: an address in that frame, if there is one. */
	uint64_t anchor;
	bool ends_run;
};

struct python_stack {
	bool is_whole;
	size_t count;
	struct python_frame frames[PYTHON_MAX_FRAMES + 1]; /* the leaf first */
};

/* The interpreter in one process. */
struct python_image {
	const struct python_build *build;
	const struct object *object;
	uint64_t bias;
};

void python_weave(const struct python_image *image, const struct python_stack *stack,
                  struct unwind_result *result);
