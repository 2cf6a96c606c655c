#include "unwind/encoding_x86_64.h"

#include "base/arith.h"

/*
 * What follows each opcode, sixteen opcodes to a line.
 *   .  nothing    b  a byte       w  two bytes     e  three bytes   d  four bytes   a  an address
 *   z  two or four bytes          v  two, four or eight             x  not valid
 *   m  ModRM      B  and a byte   Z  and two or four bytes          t, T  as B and Z, for `test` alone
 */
static const char OPERANDS[2][257] = {
	[MAP_ONE_BYTE] = "mmmmbzxxmmmmbzxx"
			 "mmmmbzxxmmmmbzxx"
			 "mmmmbzxxmmmmbzxx"
			 "mmmmbzxxmmmmbzxx"
			 "xxxxxxxxxxxxxxxx"
			 "................"
			 "xxxmxxxxzZbB...."
			 "bbbbbbbbbbbbbbbb"
			 "BZxBmmmmmmmmmmmm"
			 "..........x....."
			 "aaaa....bz......"
			 "bbbbbbbbvvvvvvvv"
			 "BBw.xxBZe.w..bx."
			 "mmmmxxx.mmmmmmmm"
			 "bbbbbbbbddxb...."
			 "x.xx..tT......mm",
	[MAP_0F] = "mmmmx.....x.xm.B"
		   "mmmmmmmmmmmmmmmm"
		   "mmmmxxxxmmmmmmmm"
		   "......x.xxxxxxxx"
		   "mmmmmmmmmmmmmmmm"
		   "mmmmmmmmmmmmmmmm"
		   "mmmmmmmmmmmmmmmm"
		   "BBBBmmm.mmmmmmmm"
		   "dddddddddddddddd"
		   "mmmmmmmmmmmmmmmm"
		   "...mBmmm...mBmmm"
		   "mmmmmmmmmmBmmmmm"
		   "mmBmBBBm........"
		   "mmmmmmmmmmmmmmmm"
		   "mmmmmmmmmmmmmmmm"
		   "mmmmmmmmmmmmmmmm",
};

static const uint8_t DWARF_NUMBERS[16] = {
	REGISTER_RAX, REGISTER_RCX, REGISTER_RDX, REGISTER_RBX, REGISTER_RSP, REGISTER_RBP,
	REGISTER_RSI, REGISTER_RDI, REGISTER_R8,  REGISTER_R9,  REGISTER_R10, REGISTER_R11,
	REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15,
};

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8,
};

struct parser {
	struct cursor code;
	struct encoding *fields;
	uint8_t rex;
	bool has_short_address;
};

static uint8_t register_of(const struct parser *parser, unsigned low_bits, unsigned rex_bit)
{
	return DWARF_NUMBERS[(low_bits & 7) | (parser->rex & rex_bit ? 8 : 0)];
}

static int64_t read_signed(struct parser *parser, size_t size)
{
	unsigned unused_bits = 64 - 8 * size;

	return size ? (int64_t)(cursor_number(&parser->code, size) << unused_bits) >> unused_bits : 0;
}

/* Returns the first byte that is no prefix. */
static uint8_t read_prefixes(struct parser *parser)
{
	for (;;) {
		uint8_t byte = cursor_u8(&parser->code);

		switch (byte) {
		case 0x40 ... 0x4f:
			parser->rex = byte;
			continue;
		case 0x66:
			parser->fields->is_16_bit = true;
			break;
		case 0x67:
			parser->has_short_address = true;
			break;
		case 0x64:
		case 0x65:
			parser->fields->has_segment = true;
			break;
		case 0xf2:
		case 0xf3:
			parser->fields->has_repeat = true;
			break;
		case 0x26:
		case 0x2e:
		case 0x36:
		case 0x3e:
		case 0xf0:
			break;
		default:
			return byte;
		}
		parser->rex = 0; /* it counts only as the last prefix */
	}
}

/* The two-byte VEX (c5), three-byte VEX (c4) and EVEX (62) prefixes. Register bits are inverted. */
static void read_vector_prefix(struct parser *parser, uint8_t first)
{
	struct encoding *fields = parser->fields;
	uint8_t second = cursor_u8(&parser->code);
	uint8_t third = first == 0xc5 ? second & 0x7f : cursor_u8(&parser->code);

	if (first == 0x62)
		cursor_u8(&parser->code);
	parser->rex = (~second >> 5 & (first == 0xc5 ? REX_R : 7)) | (third >> 4 & REX_W);
	fields->is_vex = true;
	fields->map = first == 0xc5 ? MAP_0F : second & (first == 0xc4 ? 0x1f : 7);
	fields->vex_register = DWARF_NUMBERS[~third >> 3 & 15];
	fields->has_repeat = third & 2;
	if (fields->map == MAP_ONE_BYTE)
		cursor_fail(&parser->code);
}

static void read_opcode(struct parser *parser)
{
	struct encoding *fields = parser->fields;
	uint8_t byte = read_prefixes(parser);

	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) {
		read_vector_prefix(parser, byte);
		byte = cursor_u8(&parser->code);
	} else if (byte == 0x0f) {
		byte = cursor_u8(&parser->code);
		fields->map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
		if (fields->map != MAP_0F)
			byte = cursor_u8(&parser->code);
	}
	fields->opcode = byte;
	fields->opcode_register = register_of(parser, byte, REX_B);
	fields->has_rex = parser->rex;
	fields->is_wide = parser->rex & REX_W;
}

static void read_modrm(struct parser *parser)
{
	struct encoding *fields = parser->fields;
	uint8_t modrm = cursor_u8(&parser->code);
	unsigned mode = modrm >> 6;
	unsigned base = modrm & 7;
	bool is_simple = !fields->has_segment && !parser->has_short_address;

	fields->extension = modrm >> 3 & 7;
	fields->reg = register_of(parser, fields->extension, REX_R);
	if (mode == 3) {
		fields->rm = register_of(parser, base, REX_B);
		return;
	}
	bool has_sib = base == 4;
	if (has_sib) {
		uint8_t sib = cursor_u8(&parser->code);

		base = sib & 7;
		is_simple &=
			register_of(parser, sib >> 3, REX_X) == REGISTER_RSP; /* which stands for no index */
	}
	bool has_base = mode != 0 || base != 5;
	fields->displacement = read_signed(parser, mode == 1 ? 1 : mode == 2 || !has_base ? 4 : 0);
	if (is_simple && (has_base || !has_sib))
		fields->base = has_base ? register_of(parser, base, REX_B) : REGISTER_RIP;
}

static size_t immediate_size(const struct parser *parser, char operands)
{
	const struct encoding *fields = parser->fields;
	size_t full = fields->is_16_bit && !fields->is_wide ? 2 : 4;

	switch (operands) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'z':
	case 'Z':
		return full;
	case 'v':
		return fields->is_wide ? 8 : full;
	case 'a':
		return parser->has_short_address ? 4 : 8;
	case 't':
		return fields->extension < 2;
	case 'T':
		return fields->extension < 2 ? full : 0;
	default:
		return 0;
	}
}

bool encoding_parse(struct cursor code, struct encoding *ret)
{
	size_t available = min(code.left, (size_t)MAX_INSTRUCTION_BYTES);
	struct parser parser = { cursor_split(&code, available), ret };

	*ret = (struct encoding){ .reg = NO_REGISTER, .rm = NO_REGISTER, .base = NO_REGISTER };
	read_opcode(&parser);

	char operands = ret->map <= MAP_0F     ? OPERANDS[ret->map][ret->opcode]
	                : ret->map == MAP_0F3A ? 'B'
	                                       : 'm';
	if (operands == 'm' || operands == 'B' || operands == 'Z' || operands == 't' || operands == 'T')
		read_modrm(&parser);
	ret->immediate = read_signed(&parser, immediate_size(&parser, operands));
	ret->size = available - parser.code.left;
	return operands != 'x' && !parser.code.overrun;
}
