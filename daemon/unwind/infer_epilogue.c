#include <dwarf.h>

#include "base/arith.h"
#include "object/machine.h"
#include "unwind/idioms.h"
#include "unwind/infer.h"

enum {
	MAX_INSTRUCTIONS = 8192,
	WORD = sizeof(uint64_t),
	EXPRESSION_BYTES = 15, /* as describe() writes one */
};

struct epilogue_search {
	struct code_reader *reader;
	enum epilogue_mode mode;
	struct frame_rule *rule;
};

static void emit(struct frame_rule *rule, uint8_t opcode)
{
	rule->expressions[rule->expressions_size++] = opcode;
}

static void emit_addition(struct frame_rule *rule, int32_t amount)
{
	uint32_t bytes = htole32(amount);

	emit(rule, DW_OP_const4s);
	memcpy(rule->expressions + rule->expressions_size, &bytes, sizeof(bytes));
	rule->expressions_size += sizeof(bytes);
	emit(rule, DW_OP_plus);
}

/* For a value with at most one load. */
static struct location describe(struct frame_rule *rule, struct symbolic_value value)
{
	uint8_t start = rule->expressions_size;

	if (value.base >= REGISTER_COUNT || value.loads > 1 ||
	    !range_fits(start, EXPRESSION_BYTES, RULE_EXPRESSION_BYTES))
		return (struct location){ LOCATION_UNDEFINED };
	if (value.loads == 0)
		return (struct location){ LOCATION_REGISTER, .base = value.base, .offset = value.offsets[0] };
	emit(rule, DW_OP_breg0 + value.base);
	emit(rule, 0);
	emit_addition(rule, value.offsets[0]);
	emit(rule, DW_OP_deref);
	emit_addition(rule, value.offsets[1]);
	return (struct location){ LOCATION_EXPRESSION, .size = EXPRESSION_BYTES, .offset = start };
}

static struct location locate(struct frame_rule *rule, struct symbolic_value value, struct symbolic_value cfa)
{
	int32_t offset;

	if (symbolic_difference(symbolic_origin(value), cfa, &offset))
		return (struct location){ LOCATION_AT_CFA, .offset = offset };
	return describe(rule, value);
}

/* `last_sp` is the stack pointer with which the function is left. */
static bool make_rule(const struct epilogue_search *search, const struct path *path,
                      struct symbolic_value last_sp)
{
	struct symbolic_value cfa = symbolic_add(last_sp, CALL_PUSHED_BYTES);
	struct symbolic_value returns_to = HAS_LINK_REGISTER ? path->state.registers[REGISTER_LINK]
	                                                     : symbolic_load(&path->state, last_sp);
	struct frame_rule *rule = search->rule;
	int32_t distance;

	/*
	 * A function that calls has a frame, if only for alignment. A return from the depth of a call
	 * is that of the next function, into which a call that never returns has let us fall.
	 */
	if (path->has_called && symbolic_difference(last_sp, path->highest_call_sp, &distance) &&
	    distance <= 0)
		return false;
	if (symbolic_offset_from(cfa, REGISTER_SP, &distance) &&
	    distance < (search->mode == EPILOGUE_FROM_RETURN_ADDRESS ? 2 * WORD : 0))
		return false;

	*rule = (struct frame_rule){ 0 };
	rule->cfa = describe(rule, cfa);
	struct location return_address = locate(rule, returns_to, cfa);
	if (rule->cfa.kind == LOCATION_UNDEFINED || return_address.kind == LOCATION_UNDEFINED)
		return false;
	for (unsigned number = 0; number < REGISTER_COUNT; number++) {
		struct symbolic_value value = path->state.registers[number];

		if (CALLEE_SAVED_REGISTERS >> number & 1 &&
		    (!symbolic_offset_from(value, number, &distance) || distance))
			frame_rule_add(rule, number, locate(rule, value, cfa));
	}
	frame_rule_add(rule, REGISTER_PC, return_address);
	return true;
}

static enum verdict seek_exit(void *context, const struct path *path, const struct instruction *instruction)
{
	const struct epilogue_search *search = context;
	struct symbolic_value sp = path->state.registers[REGISTER_SP];

	switch (instruction->operation) {
	case OPERATION_RETURN:
		break;
	case OPERATION_JUMP_BY_SLOT:
		sp = symbolic_add(sp, idiom_bytes_passed_by_jump(search->reader, path->address));
		break;
	case OPERATION_JUMP_INDIRECT: /* a tail call if the frame has just been given up, else a switch */
		if (!path->has_released_stack && (search->mode != EPILOGUE_WITHOUT_FRAME || path->has_called))
			return VERDICT_END_PATH;
		break;
	default:
		return VERDICT_GO_ON;
	}
	return make_rule(search, path, sp) ? VERDICT_FOUND : VERDICT_END_PATH;
}

bool infer_from_epilogue(struct explorer *explorer, struct code_reader *reader, uint64_t address,
                         enum epilogue_mode mode, struct frame_rule *ret)
{
	struct epilogue_search search = { reader, mode, ret };

	explorer->budget = MAX_INSTRUCTIONS;
	return explore(explorer, reader, address, seek_exit, &search);
}
