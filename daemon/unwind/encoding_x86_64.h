/* Splits an x86-64 instruction into its fields. */
#pragma once

#include "unwind/instruction.h"

enum opcode_map {
	MAP_ONE_BYTE,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A,
};

/* Registers are DWARF numbers. */
struct encoding {
	uint8_t size;
	uint8_t map, opcode;
	bool has_rex, is_wide, is_16_bit, has_repeat, has_segment, is_vex;
	uint8_t opcode_register; /* in the opcode's low bits */
	uint8_t vex_register;
	uint8_t extension; /* ModRM's reg field, where it is a part of the opcode */
	uint8_t reg;       /* the same field as a register */
	uint8_t rm;        /* the other operand, or NO_REGISTER if that is in memory */
	uint8_t base;      /* if that memory is at base + displacement and no more; else NO_REGISTER */
	int64_t displacement, immediate;
};

bool encoding_parse(struct cursor code, struct encoding *ret);
