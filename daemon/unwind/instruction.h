/* A machine instruction, reduced to what it does to registers, the stack and the flow of control. */
#pragma once

#include <stdbool.h>

#include "base/cursor.h"

#include "registers.h"

enum {
	MAX_INSTRUCTION_BYTES = 15,
	NO_REGISTER = 0xff,
};

enum operation {
	OPERATION_OTHER,
	OPERATION_NOP,
	OPERATION_MOVE,      /* target = source + amount */
	OPERATION_LOAD,      /* target = the word at source + amount */
	OPERATION_STORE,     /* the word at target + amount = source */
	OPERATION_LOAD_PAIR, /* as a load, and `second` from the next word */
	OPERATION_STORE_PAIR,
	OPERATION_PUSH, /* of source, which may be NO_REGISTER */
	OPERATION_POP,  /* into target, which may be NO_REGISTER */
	OPERATION_LEAVE,
	OPERATION_BRANCH, /* by amount from the next instruction, or not */
	OPERATION_CALL,   /* by amount from the next instruction */
	OPERATION_CALL_INDIRECT,

	/* From here on, control does not reach the next instruction. */
	OPERATION_JUMP,
	OPERATION_JUMP_BY_SLOT, /* through a pointer at a fixed address: a tail call */
	OPERATION_JUMP_INDIRECT,
	OPERATION_RETURN,
	OPERATION_TRAP,
};

struct instruction {
	enum operation operation;
	uint8_t size;
	uint8_t target, source, second;
	register_set clobbered; /* for OPERATION_OTHER: those that it is known to change */
	int32_t advance;        /* what a load or a store then adds to the register that gave the address */
	int64_t amount;
};

/* Returns false if the bytes do not start with a whole instruction. */
bool instruction_decode(struct cursor code, struct instruction *ret);

/* Quick, for bytes that may not start an instruction. The distance counts from their start. */
bool instruction_may_jump_far(struct cursor code, int64_t *ret_distance);

static inline bool instruction_is_call(const struct instruction *instruction)
{
	return instruction->operation == OPERATION_CALL || instruction->operation == OPERATION_CALL_INDIRECT;
}

static inline bool instruction_falls_through(const struct instruction *instruction)
{
	return instruction->operation < OPERATION_JUMP;
}
