#include "unwind/expression.h"

#include <dwarf.h>
#include <errno.h>

enum {
	MAX_DEPTH = 16,
	MAX_OPERATIONS = 256, /* expressions can loop */
};

struct evaluator {
	struct cursor whole, code;
	const struct frame_state *state;
	const struct stack_copy *stack;
	uint64_t values[MAX_DEPTH];
	size_t depth;
	int error; /* sticky */
};

static uint64_t fail(struct evaluator *evaluator, int error)
{
	if (!evaluator->error)
		evaluator->error = error;
	return 0;
}

static void push(struct evaluator *evaluator, uint64_t value)
{
	if (evaluator->depth == MAX_DEPTH)
		fail(evaluator, -EBADMSG);
	else
		evaluator->values[evaluator->depth++] = value;
}

static uint64_t peek(struct evaluator *evaluator, size_t below_top)
{
	return below_top < evaluator->depth ? evaluator->values[evaluator->depth - 1 - below_top]
	                                    : fail(evaluator, -EBADMSG);
}

static uint64_t pop(struct evaluator *evaluator)
{
	return evaluator->depth ? evaluator->values[--evaluator->depth] : fail(evaluator, -EBADMSG);
}

/* Moves the top value down, below `count` others. */
static void sink(struct evaluator *evaluator, size_t count)
{
	if (count >= evaluator->depth) {
		fail(evaluator, -EBADMSG);
		return;
	}
	uint64_t *lowest = &evaluator->values[evaluator->depth - 1 - count];
	uint64_t top = lowest[count];
	memmove(lowest + 1, lowest, count * sizeof(*lowest));
	*lowest = top;
}

static uint64_t register_plus_offset(struct evaluator *evaluator, uint64_t number)
{
	if (!frame_state_knows(evaluator->state, number))
		return fail(evaluator, -ENODATA);
	return evaluator->state->values[number] + cursor_sleb128(&evaluator->code);
}

static uint64_t load(struct evaluator *evaluator, size_t size)
{
	uint64_t value;

	if (size == 0 || size > sizeof(value))
		return fail(evaluator, -EBADMSG);
	if (!stack_read(evaluator->stack, pop(evaluator), &value))
		return fail(evaluator, -EFAULT);
	return value & UINT64_MAX >> (64 - 8 * size);
}

static void jump_if(struct evaluator *evaluator, bool is_taken)
{
	int16_t distance = (int16_t)cursor_u16(&evaluator->code);
	uint64_t target = evaluator->whole.left - evaluator->code.left + distance;

	if (is_taken && !evaluator->code.overrun) {
		evaluator->code = evaluator->whole;
		cursor_bytes(&evaluator->code, target);
	}
}

static uint64_t combine(struct evaluator *evaluator, uint8_t opcode)
{
	uint64_t b = pop(evaluator);
	uint64_t a = pop(evaluator);

	switch (opcode) {
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_div:
		if (b == UINT64_MAX)
			return -a;
		return b ? (uint64_t)((int64_t)a / (int64_t)b) : fail(evaluator, -EBADMSG);
	case DW_OP_mod:
		return b ? a % b : fail(evaluator, -EBADMSG);
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (int64_t)a >> min(b, UINT64_C(63));
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_lt:
		return (int64_t)a < (int64_t)b;
	case DW_OP_le:
		return (int64_t)a <= (int64_t)b;
	case DW_OP_gt:
		return (int64_t)a > (int64_t)b;
	case DW_OP_ge:
		return (int64_t)a >= (int64_t)b;
	default:
		return fail(evaluator, -EBADMSG);
	}
}

/* The operations that push one value. */
static uint64_t compute(struct evaluator *evaluator, uint8_t opcode)
{
	struct cursor *code = &evaluator->code;

	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return opcode - DW_OP_lit0;
	case DW_OP_breg0 ... DW_OP_breg31:
		return register_plus_offset(evaluator, opcode - DW_OP_breg0);
	case DW_OP_bregx:
		return register_plus_offset(evaluator, cursor_uleb128(code));
	case DW_OP_const1u:
		return cursor_u8(code);
	case DW_OP_const1s:
		return (int8_t)cursor_u8(code);
	case DW_OP_const2u:
		return cursor_u16(code);
	case DW_OP_const2s:
		return (int16_t)cursor_u16(code);
	case DW_OP_const4u:
		return cursor_u32(code);
	case DW_OP_const4s:
		return (int32_t)cursor_u32(code);
	case DW_OP_const8u:
	case DW_OP_const8s:
		return cursor_u64(code);
	case DW_OP_constu:
		return cursor_uleb128(code);
	case DW_OP_consts:
		return cursor_sleb128(code);
	case DW_OP_dup:
		return peek(evaluator, 0);
	case DW_OP_over:
		return peek(evaluator, 1);
	case DW_OP_pick:
		return peek(evaluator, cursor_u8(code));
	case DW_OP_deref:
		return load(evaluator, sizeof(uint64_t));
	case DW_OP_deref_size:
		return load(evaluator, cursor_u8(code));
	case DW_OP_abs: {
		uint64_t value = pop(evaluator);

		return (int64_t)value < 0 ? -value : value;
	}
	case DW_OP_neg:
		return -pop(evaluator);
	case DW_OP_not:
		return ~pop(evaluator);
	case DW_OP_plus_uconst:
		return pop(evaluator) + cursor_uleb128(code);
	default:
		return combine(evaluator, opcode);
	}
}

static void run_operation(struct evaluator *evaluator)
{
	uint8_t opcode = cursor_u8(&evaluator->code);

	switch (opcode) {
	case DW_OP_nop:
		break;
	case DW_OP_drop:
		pop(evaluator);
		break;
	case DW_OP_swap:
		sink(evaluator, 1);
		break;
	case DW_OP_rot:
		sink(evaluator, 2);
		break;
	case DW_OP_skip:
		jump_if(evaluator, true);
		break;
	case DW_OP_bra:
		jump_if(evaluator, pop(evaluator) != 0);
		break;
	default:
		push(evaluator, compute(evaluator, opcode));
	}
}

int expression_evaluate(struct cursor code, const struct frame_state *state, const struct stack_copy *stack,
                        const uint64_t *first, uint64_t *ret)
{
	struct evaluator evaluator = { .whole = code, .code = code, .state = state, .stack = stack };

	if (first)
		push(&evaluator, *first);
	for (unsigned count = 0; evaluator.code.left && !evaluator.error; count++) {
		if (count == MAX_OPERATIONS)
			return -EBADMSG;
		run_operation(&evaluator);
	}
	*ret = pop(&evaluator);
	return evaluator.code.overrun ? -EBADMSG : evaluator.error;
}
