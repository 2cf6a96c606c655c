/* The machine code that V8 has generated at an address. */
#pragma once

#include "runtime/v8/function.h"

struct v8_inlining {
	struct v8_function function; /* without a name if it could not be read */
	uint32_t call_line;
	int32_t caller; /* an earlier inlining, or V8_NOT_INLINED */
};

struct v8_code {
	uint64_t start, size;
	uint8_t *bytes;
	enum {
		V8_CODE_OTHER,
		V8_CODE_REGEXP,
		V8_CODE_BASELINE, /* a row has a bytecode offset for its line, and there is no function */
		V8_CODE_OPTIMIZED,
	} kind;
	uint32_t prologue_bytes; /* of baseline code, which has a builtin build its frame */
	struct v8_rows rows;
	struct v8_function function;
	ARRAY(struct v8_inlining) inlinings;

	int64_t since_ns, read_ns; /* it was there at both times, and so between them */
	int64_t used_ns;
};

/* NULL if no code object is there. */
struct v8_code *v8_code_new(struct v8_reader *reader, uint64_t address);
void v8_code_free(struct v8_code *code);
DEFINE_SCOPED(struct v8_code *, v8_code_free)

size_t v8_code_bytes(const struct v8_code *code);
