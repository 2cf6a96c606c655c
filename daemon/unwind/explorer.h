/* Follows every path from an instruction, with a symbolic state for each. Paths with fewer calls come first.
 */
#pragma once

#include "unwind/code_reader.h"
#include "unwind/symbolic.h"

enum {
	EXPLORER_MAX_PATHS = 128,
	EXPLORER_VISITED_SLOTS = 4096,
};

struct path {
	uint64_t address; /* of the instruction that is about to run */
	struct symbolic_state state;
	bool has_called;
	struct symbolic_value highest_call_sp;
	bool has_released_stack; /* the last change to the stack pointer was upwards, with no call or branch
	                            since */
};

enum verdict {
	VERDICT_GO_ON,
	VERDICT_END_PATH,
	VERDICT_FOUND,
};

typedef enum verdict explorer_visit(void *context, const struct path *path,
                                    const struct instruction *instruction);

/* Working memory, too large for a stack. */
struct explorer {
	unsigned budget;   /* of instructions; the caller sets it, for one exploration or for several */
	uint64_t followed; /* instructions, since the owner last cleared it */
	struct path waiting[EXPLORER_MAX_PATHS];
	size_t first_waiting, waiting_count;
	uint64_t visited[EXPLORER_VISITED_SLOTS];
	size_t visited_count;
};

/* Calls `visit` before each instruction. Returns whether it found what it sought. */
bool explore(struct explorer *explorer, struct code_reader *reader, uint64_t elf_address,
             explorer_visit *visit, void *context);
