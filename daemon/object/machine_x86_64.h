#pragma once

#include <elf.h>
#include <stdbool.h>

#include "registers.h"

#define MACHINE_NAME "x86-64"
#define MACHINE_GNU_NAME "x86_64" /* as in the names of library folders */

enum {
	MACHINE_NATIVE = EM_X86_64,
	MACHINE_32_BIT = EM_386,
	MACHINE_RELATIVE_RELOCATION = R_X86_64_RELATIVE,
	MACHINE_PAGE_BYTES = 4096, /* the smallest */
	MACHINE_INSTRUCTION_ALIGNMENT = 1,

	/* Whether a frame pointer tells where the caller's stack pointer was: two words above it. */
	MACHINE_FRAME_RECORD_IS_AT_TOP = true,
	/* Whether the C library's unwind data covers the start of a new thread as if it were its parent. */
	MACHINE_DESCRIBES_CLONE = false,
};

/* Those that a function hands back as it found them. */
#define CALLEE_SAVED_REGISTERS                                                                               \
	(REGISTER_BIT(REGISTER_RBX) | REGISTER_BIT(REGISTER_RBP) | REGISTER_BIT(REGISTER_R12) |              \
	 REGISTER_BIT(REGISTER_R13) | REGISTER_BIT(REGISTER_R14) | REGISTER_BIT(REGISTER_R15))

/* The address in a saved return address. */
static inline uint64_t machine_code_address(uint64_t word)
{
	return word;
}

/* Whether this is a call frame instruction of this processor's own, with no operand and no bearing on us. */
static inline bool machine_ignores_cfi(uint8_t opcode)
{
	return false;
}
