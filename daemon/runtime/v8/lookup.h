/* A worker's job: to read the functions and code that samples have shown. */
#pragma once

#include "base/workers.h"
#include "process/memory.h"
#include "runtime/v8/code.h"

struct v8_known_function {
	struct v8_function function;
	struct v8_rows rows; /* of its bytecode */
	uint64_t positions;  /* what a frame had for their table when the function was read */
	int64_t read_ns, used_ns;
};

void v8_known_function_free(struct v8_known_function *known);
size_t v8_known_function_bytes(const struct v8_known_function *known);

struct v8_question {
	uint64_t key, function_key; /* of the question, and of its answer */
	uint32_t tid;
	enum {
		V8_ASK_CODE,    /* at `address` */
		V8_ASK_SAMPLED, /* the function that the sampler saw as `frame` */
		V8_ASK_OBJECT,  /* the function object at `address`, if it runs `bytecode` or that is 0 */
	} kind;
	uint64_t address, bytecode;
	struct v8_frame frame;

	/* One of these, unless there is no answer. */
	struct v8_code *code;
	struct v8_known_function *function;
};

struct v8_questions {
	struct v8_question *items;
	size_t count, capacity;
};

/* It owns all of its parts. */
struct v8_lookup {
	struct job job;
	struct v8_layout layout;
	struct process_memory *memory;
	struct v8_scripts scripts;
	struct v8_questions questions;

	int64_t started_ns, ended_ns;
	int failure; /* as a v8_heap's */
};

/* Returns NULL when out of memory. */
struct v8_lookup *v8_lookup_new(const struct v8_layout *layout, struct process_memory *memory);
