#include "unwind/encoding_arm64.h"

enum {
	/* By the instruction, this number stands for the stack pointer or for zero. */
	SP_OR_ZERO = 31,
};

static bool is(uint32_t word, uint32_t mask, uint32_t bits)
{
	return (word & mask) == bits;
}

static uint8_t register_or_sp(uint32_t word, unsigned low)
{
	return a64_field(word, low, 5);
}

static uint8_t register_or_zero(uint32_t word, unsigned low)
{
	return a64_field(word, low, 5) == SP_OR_ZERO ? NO_REGISTER : a64_field(word, low, 5);
}

static register_set set_of(uint8_t number)
{
	return number == NO_REGISTER ? 0 : REGISTER_BIT(number);
}

static struct instruction other(register_set clobbered)
{
	return (struct instruction){ OPERATION_OTHER, .clobbered = clobbered };
}

static struct instruction move(uint8_t target, uint8_t source, int64_t amount)
{
	return (struct instruction){ OPERATION_MOVE, .target = target, .source = source, .amount = amount };
}

static struct instruction relative(enum operation operation, uint32_t word, unsigned low, unsigned width)
{
	return (struct instruction){ operation,
		                     .amount = (a64_signed_field(word, low, width) - 1) * INSTRUCTION_BYTES };
}

/* The forms that authenticate their target count as the plain ones. */
static struct instruction decode_branch_to_register(uint32_t word)
{
	uint8_t target = register_or_sp(word, 5);

	switch (a64_field(word, 21, 3)) {
	case 0: /* stubs, and tail calls under BTI, go through these two */
		return (struct instruction){ target == REGISTER_X16 || target == REGISTER_X17
			                             ? OPERATION_JUMP_BY_SLOT
			                             : OPERATION_JUMP_INDIRECT };
	case 1:
		return (struct instruction){ OPERATION_CALL_INDIRECT };
	case 2:
		return (struct instruction){ target >= REGISTER_LINK ? OPERATION_RETURN : OPERATION_TRAP };
	default:
		return (struct instruction){ OPERATION_TRAP };
	}
}

/* Hints change nothing that we follow: a return address stays the same one when it is signed. */
static struct instruction decode_branch_or_system(uint32_t word)
{
	if (is(word, 0x7c000000, 0x14000000))
		return relative(word >> 31 ? OPERATION_CALL : OPERATION_JUMP, word, 0, 26);
	if (is(word, 0xff000000, 0x54000000) || is(word, 0x7e000000, 0x34000000)) /* b.cond, cbz */
		return relative(OPERATION_BRANCH, word, 5, 19);
	if (is(word, 0x7e000000, 0x36000000)) /* tbz */
		return relative(OPERATION_BRANCH, word, 5, 14);
	if (is(word, 0xfe000000, 0xd6000000))
		return decode_branch_to_register(word);
	if (word == A64_NOP)
		return (struct instruction){ OPERATION_NOP };
	if (is(word, 0xff000000, 0xd4000000))
		return word == A64_SVC ? other(REGISTER_BIT(REGISTER_RESULT))
		                       : (struct instruction){ OPERATION_TRAP };
	return other(is(word, 0xffe00000, 0xd5200000) ? set_of(register_or_zero(word, 0)) : 0); /* mrs */
}

static struct instruction decode_with_immediate(uint32_t word)
{
	bool sets_flags = a64_field(word, 29, 1);

	if (is(word, 0xbf800000, 0x91000000)) { /* add and sub of 64 bits */
		int64_t amount = a64_field(word, 10, 12) << (a64_field(word, 22, 1) * 12);

		return move(register_or_sp(word, 0), register_or_sp(word, 5),
		            a64_field(word, 30, 1) ? -amount : amount);
	}
	bool may_write_sp =
		(is(word, 0x1f000000, 0x11000000) && !sets_flags) ||
		(is(word, 0x1f800000, 0x12000000) && a64_field(word, 29, 2) != 3); /* and, orr, eor */
	return other(set_of(may_write_sp ? register_or_sp(word, 0) : register_or_zero(word, 0)));
}

static struct instruction decode_with_registers(uint32_t word)
{
	uint8_t target = register_or_zero(word, 0), source = register_or_zero(word, 16);

	if (is(word, 0xffe0ffe0, 0xaa0003e0) && target != NO_REGISTER && source != NO_REGISTER) /* mov */
		return move(target, source, 0);
	if (is(word, 0x3fe00000, 0x0b200000)) /* add and sub of an extended register */
		return other(set_of(register_or_sp(word, 0)));
	if (is(word, 0x1fe00000, 0x1a400000) ||
	    is(word, 0xffff0000, 0xdac10000)) /* ccmp; pacia and its like */
		return other(0);
	return other(set_of(target));
}

/* One or two registers, to or from memory at a constant from a base. */
struct transfer {
	bool is_load, is_vector, is_pair;
	bool is_of_words; /* general registers, with all their 64 bits */
	enum {
		INDEX_NONE,
		INDEX_BEFORE,
		INDEX_AFTER
	} index;
	int64_t offset;
};

static struct instruction describe_transfer(uint32_t word, struct transfer transfer)
{
	uint8_t base = register_or_sp(word, 5), first = register_or_zero(word, 0);
	uint8_t second = transfer.is_pair ? register_or_zero(word, 10) : NO_REGISTER;
	int32_t advance = transfer.index == INDEX_NONE ? 0 : (int32_t)transfer.offset;

	if (!transfer.is_of_words && transfer.is_load && !transfer.is_vector)
		return other(set_of(first) | set_of(second) | (advance ? set_of(base) : 0));
	if (!transfer.is_of_words)
		return advance ? move(base, base, advance) : other(0);

	enum operation load = transfer.is_pair ? OPERATION_LOAD_PAIR : OPERATION_LOAD;
	enum operation store = transfer.is_pair ? OPERATION_STORE_PAIR : OPERATION_STORE;
	return (struct instruction){
		transfer.is_load ? load : store,
		.target = transfer.is_load ? first : base,
		.source = transfer.is_load ? base : first,
		.second = second,
		.advance = advance,
		.amount = transfer.index == INDEX_AFTER ? 0 : transfer.offset,
	};
}

static struct instruction decode_pair(uint32_t word)
{
	unsigned size = a64_field(word, 30, 2), mode = a64_field(word, 23, 2);
	bool is_vector = a64_field(word, 26, 1);

	return describe_transfer(
		word, (struct transfer){
			      .is_load = a64_field(word, 22, 1),
			      .is_vector = is_vector,
			      .is_pair = true,
			      .is_of_words = !is_vector && size == 2,
			      .index = mode == 1   ? INDEX_AFTER
	                               : mode == 3 ? INDEX_BEFORE
	                                           : INDEX_NONE,
			      .offset = a64_signed_field(word, 15, 7) * (4 << (is_vector ? size : size / 2)),
		      });
}

static struct instruction decode_single(uint32_t word)
{
	unsigned size = a64_field(word, 30, 2), kind = a64_field(word, 22, 2), mode = a64_field(word, 10, 2);
	bool is_vector = a64_field(word, 26, 1);
	struct transfer transfer = { .is_load = kind != 0,
		                     .is_vector = is_vector,
		                     .is_of_words = !is_vector && size == 3 };

	if (a64_field(word, 24, 1)) {
		transfer.offset = (int64_t)a64_field(word, 10, 12) << size;
	} else if (!a64_field(word, 21, 1)) {
		transfer.offset = a64_signed_field(word, 12, 9);
		transfer.index = mode == 1 ? INDEX_AFTER : mode == 3 ? INDEX_BEFORE : INDEX_NONE;
	} else { /* at a register's distance, or else atomic */
		transfer.is_of_words = false;
		transfer.is_load |= mode != 2;
	}
	bool is_prefetch = !is_vector && size == 3 && kind == 2 &&
	                   (!a64_field(word, 21, 1) || a64_field(word, 24, 1) || mode == 2);
	return is_prefetch ? other(0) : describe_transfer(word, transfer);
}

static struct instruction decode_memory(uint32_t word)
{
	if (is(word, 0x38000000, 0x28000000))
		return decode_pair(word);
	if (is(word, 0x38000000, 0x38000000))
		return decode_single(word);
	if (is(word, 0xbe800000, 0x0c800000)) /* vector structures, with the base moved afterwards */
		return other(set_of(register_or_sp(word, 5)));
	if (is(word, 0x3f000000, 0x18000000) ||
	    is(word, 0x3f400000, 0x08400000)) /* literal and exclusive loads */
		return other(set_of(register_or_zero(word, 0)));
	return other(0);
}

static struct instruction decode(uint32_t word)
{
	if (is(word, 0xffff0000, 0))
		return (struct instruction){ OPERATION_TRAP };
	if (is(word, 0x1c000000, 0x10000000))
		return decode_with_immediate(word);
	if (is(word, 0x1c000000, 0x14000000))
		return decode_branch_or_system(word);
	if (is(word, 0x0a000000, 0x08000000))
		return decode_memory(word);
	if (is(word, 0x0e000000, 0x0a000000))
		return decode_with_registers(word);
	if (is(word, 0xffa0f800, 0x04205000)) /* addvl and addpl */
		return other(set_of(register_or_sp(word, 0)));
	return other(0);
}

bool instruction_decode(struct cursor code, struct instruction *ret)
{
	uint32_t word = cursor_u32(&code);

	if (code.overrun)
		return false;
	*ret = decode(word);
	ret->size = INSTRUCTION_BYTES;
	return true;
}

bool instruction_may_jump_far(struct cursor code, int64_t *ret_distance)
{
	struct instruction instruction;

	if (!instruction_decode(code, &instruction) ||
	    (instruction.operation != OPERATION_JUMP && instruction.operation != OPERATION_BRANCH))
		return false;
	*ret_distance = INSTRUCTION_BYTES + instruction.amount;
	return true;
}
