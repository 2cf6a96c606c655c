#include "unwind/encoding_x86_64.h"
#include "unwind/instruction.h"

/*
 * The general registers that each opcode writes, sixteen opcodes to a line.
 *   .  none       r  ModRM's reg    m  ModRM's rm     x  both           o  the one in the opcode
 *   a  rax, rdx   s  those of string instructions     k  of syscall     c  of cpuid
 *   g  it depends on the extension.       Capitals write one byte.
 */
static const char WRITES[2][257] = {
	[MAP_ONE_BYTE] = "MmRraa..MmRraa.."
			 "MmRraa..MmRraa.."
			 "MmRraa..MmRraa.."
			 "MmRraa.........."
			 "................"
			 "................"
			 "...r.....r.rssss"
			 "................"
			 "Gg.g..XxMmRrmr.."
			 "ooooooooaa.....a"
			 "aa..ssss..ssssss"
			 "OOOOOOOOoooooooo"
			 "Mm....Mm........"
			 "MmMm...a........"
			 "....aa......aa.."
			 "......Gg......Mm",
	[MAP_0F] = ".arr.k.........."
		   "................"
		   "............rr.."
		   ".aaa............"
		   "rrrrrrrrrrrrrrrr"
		   "r..............."
		   "................"
		   "..............g."
		   "................"
		   "MMMMMMMMMMMMMMMM"
		   "..c.mm.....mmm.r"
		   "Mm.m..rrr.gmrrrr"
		   "Xx...r.moooooooo"
		   ".......r........"
		   "................"
		   "................",
};

static uint32_t bit(uint8_t number)
{
	return number == NO_REGISTER ? 0 : 1U << number;
}

/* Without REX, the numbers of four registers stand for the second bytes of four others. */
static uint32_t byte_bit(const struct encoding *fields, uint8_t number)
{
	if (fields->has_rex)
		return bit(number);
	switch (number) {
	case REGISTER_RSP:
		return bit(REGISTER_RAX);
	case REGISTER_RBP:
		return bit(REGISTER_RCX);
	case REGISTER_RSI:
		return bit(REGISTER_RDX);
	case REGISTER_RDI:
		return bit(REGISTER_RBX);
	default:
		return bit(number);
	}
}

static uint32_t written_by_group(const struct encoding *fields, uint32_t operand)
{
	switch (fields->opcode) {
	case 0x7e: /* movd and movq, unless between vector registers */
		return fields->has_repeat ? 0 : operand;
	case 0xba: /* bt, then bts, btr and btc */
		return fields->extension == 4 ? 0 : operand;
	case 0xf6: /* test, not and neg, then mul and div */
	case 0xf7:
		return fields->extension < 2   ? 0
		       : fields->extension < 4 ? operand
		                               : bit(REGISTER_RAX) | bit(REGISTER_RDX);
	default: /* arithmetic, of which the last is cmp */
		return fields->extension == 7 ? 0 : operand;
	}
}

static uint32_t written_in_long_maps(const struct encoding *fields)
{
	if (fields->map == MAP_0F3A && fields->opcode >= 0x14 && fields->opcode <= 0x17) /* pextr */
		return bit(fields->rm);
	if (fields->map > MAP_0F3A || fields->opcode < 0xf0)
		return 0;
	if (fields->is_vex && fields->opcode == 0xf3) /* blsr and its kin */
		return bit(fields->vex_register);
	if (fields->is_vex && fields->opcode == 0xf6) /* mulx */
		return bit(fields->reg) | bit(fields->vex_register);
	return bit(fields->reg);
}

static uint32_t written_registers(const struct encoding *fields)
{
	const uint32_t rax = bit(REGISTER_RAX), rcx = bit(REGISTER_RCX), rdx = bit(REGISTER_RDX);

	if (fields->map > MAP_0F)
		return written_in_long_maps(fields);
	/* Here VEX has the instructions on mask registers. */
	if (fields->is_vex && (fields->opcode >> 4 == 4 || fields->opcode >> 4 == 9))
		return fields->opcode == 0x93 ? bit(fields->reg) : 0;

	switch (WRITES[fields->map][fields->opcode]) {
	case 'r':
		return bit(fields->reg);
	case 'R':
		return byte_bit(fields, fields->reg);
	case 'm':
		return bit(fields->rm);
	case 'M':
		return byte_bit(fields, fields->rm);
	case 'x':
		return bit(fields->reg) | bit(fields->rm);
	case 'X':
		return byte_bit(fields, fields->reg) | byte_bit(fields, fields->rm);
	case 'o':
		return bit(fields->opcode_register) |
		       (fields->map == MAP_ONE_BYTE && fields->opcode < 0x98 ? rax : 0);
	case 'O':
		return byte_bit(fields, fields->opcode_register);
	case 'g':
		return written_by_group(fields, bit(fields->rm));
	case 'G':
		return written_by_group(fields, byte_bit(fields, fields->rm));
	case 'a':
		return rax | rdx;
	case 's':
		return rax | rcx | bit(REGISTER_RSI) | bit(REGISTER_RDI);
	case 'k':
		return rax | rcx | bit(REGISTER_R11);
	case 'c':
		return rax | rcx | rdx | bit(REGISTER_RBX);
	default:
		return 0;
	}
}

static struct instruction transfer(enum operation operation, uint8_t target, uint8_t source, int64_t amount)
{
	if (target == NO_REGISTER || source == NO_REGISTER || target == REGISTER_RIP ||
	    source == REGISTER_RIP)
		return (struct instruction){ OPERATION_OTHER };
	return (struct instruction){ operation, .target = target, .source = source, .amount = amount };
}

/* Moves of whole registers, which is how stack addresses and saved registers travel. */
static struct instruction classify_wide(const struct encoding *fields)
{
	bool is_in_memory = fields->rm == NO_REGISTER;

	switch (fields->opcode) {
	case 0x81:
	case 0x83:
		if (fields->extension != 0 && fields->extension != 5) /* add, sub */
			break;
		return transfer(OPERATION_MOVE, fields->rm, fields->rm,
		                fields->extension ? -fields->immediate : fields->immediate);
	case 0x89:
		return is_in_memory
		               ? transfer(OPERATION_STORE, fields->base, fields->reg, fields->displacement)
		               : transfer(OPERATION_MOVE, fields->rm, fields->reg, 0);
	case 0x8b:
		return is_in_memory
		               ? transfer(OPERATION_LOAD, fields->reg, fields->base, fields->displacement)
		               : transfer(OPERATION_MOVE, fields->reg, fields->rm, 0);
	case 0x8d:
		return transfer(OPERATION_MOVE, fields->reg, fields->base, fields->displacement);
	default:
		break;
	}
	return (struct instruction){ OPERATION_OTHER };
}

static struct instruction classify_indirect(const struct encoding *fields)
{
	switch (fields->extension) {
	case 2:
		return (struct instruction){ OPERATION_CALL_INDIRECT };
	case 4:
		return (struct instruction){ fields->base == REGISTER_RIP ? OPERATION_JUMP_BY_SLOT
			                                                  : OPERATION_JUMP_INDIRECT };
	case 6:
		return (struct instruction){ OPERATION_PUSH, .source = fields->rm };
	default:
		return (struct instruction){ fields->extension < 2 ? OPERATION_OTHER : OPERATION_TRAP };
	}
}

static struct instruction classify_one_byte(const struct encoding *fields)
{
	switch (fields->opcode) {
	case 0x50 ... 0x57:
		return (struct instruction){ OPERATION_PUSH, .source = fields->opcode_register };
	case 0x58 ... 0x5f:
		return (struct instruction){ OPERATION_POP, .target = fields->opcode_register };
	case 0x68:
	case 0x6a:
	case 0x9c:
		return (struct instruction){ OPERATION_PUSH, .source = NO_REGISTER };
	case 0x8f:
	case 0x9d:
		return (struct instruction){ OPERATION_POP, .target = fields->rm };
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		return (struct instruction){ OPERATION_BRANCH, .amount = fields->immediate };
	case 0x90:
		return (struct instruction){ fields->opcode_register == REGISTER_RAX ? OPERATION_NOP
			                                                             : OPERATION_OTHER };
	case 0xc3:
		return (struct instruction){ OPERATION_RETURN };
	case 0xc9:
		return (struct instruction){ OPERATION_LEAVE };
	case 0xe8:
		return (struct instruction){ OPERATION_CALL, .amount = fields->immediate };
	case 0xe9:
	case 0xeb:
		return (struct instruction){ OPERATION_JUMP, .amount = fields->immediate };
	case 0xc2: /* these move the stack in ways that compilers do not use */
	case 0xc8:
	case 0xca ... 0xcc:
	case 0xcf:
	case 0xf4:
		return (struct instruction){ OPERATION_TRAP };
	case 0xff:
		return classify_indirect(fields);
	default:
		return fields->is_wide ? classify_wide(fields) : (struct instruction){ OPERATION_OTHER };
	}
}

static struct instruction classify_two_bytes(const struct encoding *fields)
{
	switch (fields->opcode) {
	case 0x0b: /* ud2, ud1 */
	case 0xb9:
		return (struct instruction){ OPERATION_TRAP };
	case 0x1f:
		return (struct instruction){ OPERATION_NOP };
	case 0x80 ... 0x8f:
		return (struct instruction){ OPERATION_BRANCH, .amount = fields->immediate };
	default:
		return (struct instruction){ OPERATION_OTHER };
	}
}

bool instruction_decode(struct cursor code, struct instruction *ret)
{
	struct encoding fields;

	if (!encoding_parse(code, &fields))
		return false;
	if (fields.map == MAP_ONE_BYTE)
		*ret = classify_one_byte(&fields);
	else if (fields.map == MAP_0F && !fields.is_vex)
		*ret = classify_two_bytes(&fields);
	else
		*ret = (struct instruction){ OPERATION_OTHER };
	if (ret->operation == OPERATION_OTHER)
		ret->clobbered = written_registers(&fields);
	ret->size = fields.size;
	return true;
}

/* `jmp` or `jcc`, with 32 bits of distance. */
bool instruction_may_jump_far(struct cursor code, int64_t *ret_distance)
{
	const uint8_t *start = code.next;
	uint8_t opcode = cursor_u8(&code);

	if (opcode != 0xe9 && (opcode != 0x0f || (cursor_u8(&code) & 0xf0) != 0x80))
		return false;
	int32_t distance = (int32_t)cursor_u32(&code);
	if (code.overrun)
		return false;
	*ret_distance = code.next - start + distance;
	return true;
}
