/* The fields of an A64 instruction, and the instructions that are known by their bits. */
#pragma once

#include "unwind/instruction.h"

enum {
	INSTRUCTION_BYTES = 4
};

#define A64_NOP 0xd503201fU
#define A64_RET 0xd65f03c0U
#define A64_SVC 0xd4000001U
#define A64_BTI_C 0xd503245fU
#define A64_PUSH_FRAME_RECORD 0xa9bf7bfdU /* stp x29, x30, [sp, #-16]! */

static inline uint32_t a64_field(uint32_t word, unsigned low, unsigned width)
{
	return word >> low & ((1U << width) - 1);
}

static inline int64_t a64_signed_field(uint32_t word, unsigned low, unsigned width)
{
	int64_t sign = INT64_C(1) << (width - 1);

	return (a64_field(word, low, width) ^ sign) - sign;
}

/* Whether the instruction at an address is `adrp`. If so, gives the page that it puts in its register. */
static inline bool a64_is_page_address(uint32_t word, uint64_t address, uint64_t *ret_page)
{
	*ret_page = (address & ~UINT64_C(0xfff)) +
	            (a64_signed_field(word, 5, 19) * 4 + a64_field(word, 29, 2)) * 4096;
	return (word & 0x9f000000) == 0x90000000;
}
