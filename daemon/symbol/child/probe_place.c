#include "symbol/child/probe_place.h"

#include "unwind/instruction.h"

static bool jumps_to_start(struct cursor code)
{
	int64_t at = 0;

	for (struct instruction instruction; instruction_decode(code, &instruction);) {
		cursor_bytes(&code, instruction.size);
		at += instruction.size;
		if ((instruction.operation == OPERATION_BRANCH || instruction.operation == OPERATION_JUMP) &&
		    at + instruction.amount == 0)
			return true;
	}
	return false;
}

enum function_fitness probe_place_find(struct cursor code, bool is_go, size_t *ret_skipped)
{
	size_t skipped = probe_place_skipped_bytes(code, is_go);

	cursor_bytes(&code, skipped);
	if (!probe_place_is_safe(code))
		return FUNCTION_UNSAFE;
	*ret_skipped = skipped;
	return jumps_to_start(code) ? FUNCTION_LOOPS : FUNCTION_FIT;
}
