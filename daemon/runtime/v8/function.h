/* What a SharedFunctionInfo says of a function. */
#pragma once

#include "runtime/v8/positions.h"

/* What one worker reads with. */
struct v8_reader {
	struct v8_heap heap;
	struct v8_scripts *scripts;
	uint32_t tid; /* of the isolate that the objects are in */
};

struct v8_function {
	struct v8_function_id id;
	char *name, *file;
	uint32_t start_line;
};

/*
 * Returns the function's script, or NULL if there is no such function, it is a builtin, or it has moved
 * meanwhile. The function is to be released either way.
 */
const struct v8_script *v8_function_init(struct v8_function *function, struct v8_reader *reader,
                                         uint64_t shared);
void v8_function_done(struct v8_function *function);
size_t v8_function_bytes(const struct v8_function *function);

/* Its BytecodeArray, or 0. */
uint64_t v8_shared_bytecode(struct v8_heap *heap, uint64_t shared);

static inline bool v8_same_function(struct v8_function_id a, struct v8_function_id b)
{
	return a.script == b.script && a.literal == b.literal;
}
