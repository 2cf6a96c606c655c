#include "base/arith.h"
#include "object/machine.h"
#include "unwind/infer.h"

enum {
	MAX_INSTRUCTIONS = 8192,
	MAX_SEARCHED_BYTES = 8192,
	MAX_CANDIDATES = 4,
	MAX_INSTRUCTIONS_BEFORE_FRAME = 24,
	WORD = sizeof(uint64_t),
	STACK_ALIGNMENT = 16,
};

struct prologue_search {
	uint64_t address;
	bool start_is_certain;
	bool has_switch_rule;
	struct frame_rule *rule;
};

static bool is_unchanged(const struct symbolic_state *state, unsigned number)
{
	int32_t offset;

	return symbolic_offset_from(state->registers[number], number, &offset) && offset == 0;
}

static struct location locate_saved(const struct symbolic_state *state, unsigned number)
{
	int32_t offset;

	for (const struct symbolic_slot *slot = state->slots; slot < state->slots + state->slot_count; slot++)
		if (symbolic_offset_from(slot->value, number, &offset) && offset == 0 &&
		    symbolic_offset_from(symbolic_add(slot->address, -CALL_PUSHED_BYTES), REGISTER_SP,
		                         &offset))
			return (struct location){ LOCATION_AT_CFA, .offset = offset };
	return (struct location){ LOCATION_UNDEFINED };
}

/* Where the value is that a register had at the function's start, just after the call. */
static struct location locate(const struct symbolic_state *state, unsigned number)
{
	return is_unchanged(state, number) ? (struct location){ LOCATION_SAME } : locate_saved(state, number);
}

static bool find_cfa(const struct symbolic_state *state, unsigned base, struct location *ret)
{
	int32_t offset;

	if (!symbolic_offset_from(state->registers[base], REGISTER_SP, &offset) ||
	    offset > CALL_PUSHED_BYTES || offset < -INT32_MAX / 2)
		return false;
	*ret = (struct location){ LOCATION_REGISTER, .base = base, .offset = CALL_PUSHED_BYTES - offset };
	return true;
}

static struct location locate_return_address(const struct symbolic_state *state)
{
	if (!HAS_LINK_REGISTER)
		return (struct location){ LOCATION_AT_CFA, .offset = -WORD };

	/* The copy comes first, as the instruction at hand may be a call. */
	struct location link = locate_saved(state, REGISTER_LINK);
	return link.kind == LOCATION_UNDEFINED && is_unchanged(state, REGISTER_LINK)
	               ? (struct location){ LOCATION_REGISTER, .base = REGISTER_LINK }
	               : link;
}

static bool make_rule(const struct symbolic_state *state, struct frame_rule *rule)
{
	struct location cfa;
	/* A true frame pointer holds even if alloca() on another path has moved the stack pointer. */
	bool found = (find_cfa(state, REGISTER_FP, &cfa) && cfa.offset == 2 * WORD) ||
	             find_cfa(state, REGISTER_SP, &cfa);

	for (unsigned number = 0; !found && number < REGISTER_COUNT; number++)
		found = find_cfa(state, number, &cfa);
	struct location return_address = locate_return_address(state);
	if (!found || return_address.kind == LOCATION_UNDEFINED)
		return false;

	*rule = (struct frame_rule){ .cfa = cfa };
	for (unsigned number = 0; number < REGISTER_COUNT; number++) {
		struct location location = locate(state, number);

		if (CALLEE_SAVED_REGISTERS >> number & 1 && location.kind != LOCATION_SAME)
			frame_rule_add(rule, number, location);
	}
	frame_rule_add(rule, REGISTER_PC, return_address);
	return true;
}

static enum verdict seek_address(void *context, const struct path *path,
                                 const struct instruction *instruction)
{
	struct prologue_search *search = context;
	int32_t sp;
	bool sp_is_known = symbolic_offset_from(path->state.registers[REGISTER_SP], REGISTER_SP, &sp);

	if (sp_is_known && sp > 0)
		return VERDICT_END_PATH;
	if (search->address - path->address < instruction->size)
		return make_rule(&path->state, search->rule) ? VERDICT_FOUND : VERDICT_END_PATH;
	if (search->start_is_certain)
		return VERDICT_GO_ON;

	/* Seen from a function's true start, the stack is aligned at a call. From a push of arguments it is
	 * not. */
	if (instruction_is_call(instruction) && sp_is_known &&
	    (sp - (int64_t)CALL_PUSHED_BYTES) % STACK_ALIGNMENT)
		return VERDICT_END_PATH;
	bool is_frameless = sp_is_known && sp == 0;
	if (instruction->operation == OPERATION_JUMP && is_frameless) /* it may be a tail call */
		return VERDICT_END_PATH;
	if (instruction->operation == OPERATION_JUMP_INDIRECT && !is_frameless && !search->has_switch_rule)
		search->has_switch_rule = make_rule(&path->state, search->rule);
	return VERDICT_GO_ON;
}

bool infer_from_start(struct explorer *explorer, struct code_reader *reader, uint64_t start, uint64_t address,
                      struct frame_rule *ret)
{
	struct prologue_search search = { address, .start_is_certain = true, .rule = ret };

	explorer->budget = MAX_INSTRUCTIONS;
	return explore(explorer, reader, start, seek_address, &search);
}

static bool makes_frame(const struct instruction *instruction)
{
	if (instruction->operation == OPERATION_MOVE)
		return instruction->target == REGISTER_SP && instruction->source == REGISTER_SP &&
		       instruction->amount < 0;
	if (instruction->advance < 0)
		return instruction->target == REGISTER_SP;
	return instruction->operation == OPERATION_PUSH && instruction->source != NO_REGISTER;
}

/* The last few places at which a frame is made soon after a break in the flow of control. */
struct candidates {
	uint64_t starts[MAX_CANDIDATES];
	size_t count;
	uint64_t block_start; /* 0 once the block is ruled in or out */
	unsigned block_instructions;
};

static void consider(struct candidates *candidates, uint64_t address, const struct instruction *instruction)
{
	uint64_t next = address + instruction->size;

	if (!instruction_falls_through(instruction) || instruction_is_call(instruction) ||
	    (instruction->operation == OPERATION_NOP && address == candidates->block_start)) {
		candidates->block_start = next;
		candidates->block_instructions = 0;
	} else if (candidates->block_start && makes_frame(instruction)) {
		candidates->starts[candidates->count++ % MAX_CANDIDATES] = candidates->block_start;
		candidates->block_start = 0;
	} else if (instruction->operation == OPERATION_POP ||
	           (instruction->advance > 0 && instruction->source == REGISTER_SP) ||
	           ++candidates->block_instructions > MAX_INSTRUCTIONS_BEFORE_FRAME) {
		candidates->block_start = 0;
	}
}

/* Decoding from a wrong place falls into step with the true instructions within a few of them. */
static void sweep(struct code_reader *reader, uint64_t from, uint64_t to, struct candidates *candidates)
{
	while (!reader->error && (from <= to || (candidates->block_start && candidates->block_start <= to))) {
		struct instruction instruction;

		/* Some linkers pad with zeros. */
		if ((from == candidates->block_start &&
		     code_reader_matches(reader, from, "\0\0\0", MACHINE_INSTRUCTION_ALIGNMENT)) ||
		    !code_reader_decode(reader, from, &instruction))
			instruction =
				(struct instruction){ OPERATION_TRAP, .size = MACHINE_INSTRUCTION_ALIGNMENT };
		consider(candidates, from, &instruction);
		from += instruction.size;
	}
}

/* Pushes of arguments look like a prologue, but the call that they are for gives them away. */
static bool first_call_is_aligned(struct code_reader *reader, uint64_t address)
{
	struct symbolic_state state;
	struct instruction instruction;
	int32_t sp;

	symbolic_state_init(&state);
	for (unsigned count = 0; count < 4 * MAX_INSTRUCTIONS_BEFORE_FRAME;
	     count++, address += instruction.size) {
		if (!code_reader_decode(reader, address, &instruction))
			return false;
		if (!symbolic_offset_from(state.registers[REGISTER_SP], REGISTER_SP, &sp) ||
		    !instruction_falls_through(&instruction))
			break;
		if (instruction_is_call(&instruction))
			return (sp - (int64_t)CALL_PUSHED_BYTES) % STACK_ALIGNMENT == 0;
		symbolic_run(&state, &instruction);
	}
	return true;
}

enum prologue_finding infer_from_prologue(struct explorer *explorer, struct code_reader *reader,
                                          uint64_t address, uint64_t *ret_start, struct frame_rule *ret)
{
	const struct object_segment *segment = object_code_segment(reader->code->object, address);
	struct candidates candidates = { 0 };

	if (!segment)
		return PROLOGUE_NONE;
	uint64_t from = address - min(address - segment->elf_address, (uint64_t)MAX_SEARCHED_BYTES);
	if (from == segment->elf_address)
		candidates.block_start = from;
	sweep(reader, align_up(from, MACHINE_INSTRUCTION_ALIGNMENT), address, &candidates);

	explorer->budget = MAX_INSTRUCTIONS;
	for (size_t back = 1; back <= min(candidates.count, (size_t)MAX_CANDIDATES); back++) {
		struct prologue_search search = { address, .rule = ret };

		*ret_start = candidates.starts[(candidates.count - back) % MAX_CANDIDATES];
		if (code_reader_is_described(reader, *ret_start))
			return PROLOGUE_NONE;
		if (!first_call_is_aligned(reader, *ret_start))
			continue;
		if (explore(explorer, reader, *ret_start, seek_address, &search))
			return PROLOGUE_REACHES;
		/* Anything further back would have to fall through this function's start. */
		return search.has_switch_rule ? PROLOGUE_BY_SWITCH : PROLOGUE_NONE;
	}
	return from == segment->elf_address ? PROLOGUE_NONE : PROLOGUE_TOO_FAR;
}
