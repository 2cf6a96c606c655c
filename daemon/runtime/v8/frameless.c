#include "runtime/v8/frameless.h"

enum {
	MAX_INSTRUCTIONS = 200,
	WORD_BYTES = 8,
};

static bool moves(const struct instruction *instruction, uint8_t target, uint8_t source)
{
	return instruction->operation == OPERATION_MOVE && instruction->target == target &&
	       instruction->source == source;
}

static bool needs_frame(const struct instruction *instruction)
{
	return instruction_is_call(instruction) || instruction->operation == OPERATION_LEAVE ||
	       moves(instruction, REGISTER_SP, REGISTER_FP) ||
	       (instruction->operation == OPERATION_POP && instruction->target == REGISTER_FP);
}

static bool ends_search(const struct instruction *instruction)
{
	return (instruction->operation == OPERATION_PUSH && instruction->source == REGISTER_FP) ||
	       (!instruction_falls_through(instruction) && instruction->operation != OPERATION_JUMP);
}

static int64_t stack_change(const struct instruction *instruction)
{
	if (instruction->operation == OPERATION_PUSH || instruction->operation == OPERATION_POP)
		return instruction->operation == OPERATION_POP ? WORD_BYTES : -WORD_BYTES;
	return moves(instruction, REGISTER_SP, REGISTER_SP) ? instruction->amount : 0;
}

struct v8_frame_verdict v8_judge_frame(const struct v8_instructions *instructions, uint64_t pc)
{
	struct instruction instruction;
	int64_t popped = 0;

	for (int i = 0; i < MAX_INSTRUCTIONS && instructions->decode(instructions->context, pc, &instruction);
	     i++) {
		if (needs_frame(&instruction))
			return (struct v8_frame_verdict){ true };
		if (moves(&instruction, REGISTER_FP, REGISTER_SP))
			return (struct v8_frame_verdict){ false, popped + WORD_BYTES };
		if (ends_search(&instruction))
			break;
		popped += stack_change(&instruction);
		pc += instruction.size + (instruction.operation == OPERATION_JUMP ? instruction.amount : 0);
	}
	return (struct v8_frame_verdict){ false, popped };
}
