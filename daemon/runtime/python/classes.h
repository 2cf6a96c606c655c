/*
 * Before 3.11 a code object does not know its class. A worker looks through the classes of its module for
 * the function that has it, and believes a name only if both the class and the function bear it.
 */
#pragma once

#include "base/array.h"
#include "base/workers.h"
#include "process/memory.h"
#include "runtime/python/layouts.h"

struct class_question {
	uint64_t key, code_address, globals_address;
	uint32_t first_line;
	char *name;
	char *qualified_name; /* the answer, or NULL */
};

struct class_job {
	struct job job;
	struct process_memory *memory;
	const struct python_version *version;
	ARRAY(struct class_question) questions; /* it owns their texts */
};

/* Returns NULL when out of memory. */
struct class_job *class_job_new(struct process_memory *memory, const struct python_version *version);
