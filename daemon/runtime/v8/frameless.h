/*
 * Whether V8's code has built its frame at a PC. Builtins build one only on the paths that need it, and
 * nothing says where, so the instructions are followed up to the first that gives it away.
 */
#pragma once

#include "unwind/instruction.h"

struct v8_instructions {
	bool (*decode)(void *context, uint64_t address, struct instruction *ret);
	void *context;
};

struct v8_frame_verdict {
	bool is_framed;
	int64_t return_address_at; /* otherwise where it should be, from the stack pointer; to be checked */
};

struct v8_frame_verdict v8_judge_frame(const struct v8_instructions *instructions, uint64_t pc);
