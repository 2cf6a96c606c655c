/* Turns the records that the sampler added to a sample into named frames. */
#pragma once

#include "runtime/python/classes.h"
#include "runtime/python/codes.h"
#include "runtime/python/weave.h"
#include "runtime/runtime.h"

struct python_reading {
	struct runtime_instance *instance;
	struct python_codes *codes;
	const struct python_version *version;
	struct cursor records;
	enum python_end end;
};

/* Keeps the sample's descriptions, and sends for the classes that its names lack. Returns 0 or -EAGAIN. */
int python_frames_prepare(const struct python_reading *reading);

/* Takes in the result of a job that python_frames_prepare() submitted. */
void python_frames_answer(struct python_codes *codes, struct class_job *job);

void python_frames_name(const struct python_reading *reading, struct python_stack *ret);
