/* Names the frames of a sample from the catalog, as far as it can be shown to fit that sample. */
#pragma once

#include "runtime/v8/instance.h"

/* A frame of V8's, as the sample shows it. */
struct v8_place {
	uint64_t pc, address; /* the address is within the instruction that runs */
	uint64_t fp;
	bool is_generated; /* else it is in a builtin, such as the interpreter */

	bool has_function; /* the slots are a function's */
	struct v8_frame_slots slots;
	bool is_sampled;
	struct v8_frame sampled;
};

/* These ask for what they lack, and set the instance's `waits` if it is worth waiting for. */

/* The code that was at a place when the sample was taken, or NULL. */
const struct v8_code *v8_code_at(struct v8_instance *v8, const struct v8_place *place);

/* NULL leaves a builtin its own name. */
void *v8_name_place(struct v8_instance *v8, const struct v8_place *place, const struct v8_code *code);

void *v8_name_regexp(struct v8_instance *v8);
