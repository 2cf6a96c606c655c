/* machine_x86_64.h says what each name means. */
#pragma once

#include <elf.h>
#include <stdbool.h>

#include "registers.h"

#define MACHINE_NAME "arm64"
#define MACHINE_GNU_NAME "aarch64"

enum {
	MACHINE_NATIVE = EM_AARCH64,
	MACHINE_32_BIT = EM_ARM,
	MACHINE_RELATIVE_RELOCATION = R_AARCH64_RELATIVE,
	MACHINE_PAGE_BYTES = 4096,
	MACHINE_INSTRUCTION_ALIGNMENT = 4,

	MACHINE_FRAME_RECORD_IS_AT_TOP = false, /* GCC puts it at the bottom */
	MACHINE_DESCRIBES_CLONE = true,

	CFI_NEGATE_RA_STATE_WITH_PC = 0x2c,
	CFI_NEGATE_RA_STATE = 0x2d,
};

#define CALLEE_SAVED_REGISTERS (REGISTER_BIT(REGISTER_FP + 1) - REGISTER_BIT(REGISTER_X19))

/*
 * Pointer authentication signs a return address in the bits that addresses do not use. Which those are
 * depends on the kernel, and is the same for all its processes, so the processor is asked. An address
 * that is not signed stays as it is, and so does any on a processor that cannot sign.
 */
static inline uint64_t machine_code_address(uint64_t word)
{
	register uint64_t link __asm__("x30") = word;

	__asm__("hint #7" : "+r"(link)); /* xpaclri */
	return link;
}

/* These say where the return address is signed, and we take the signature off everywhere. */
static inline bool machine_ignores_cfi(uint8_t opcode)
{
	return opcode == CFI_NEGATE_RA_STATE || opcode == CFI_NEGATE_RA_STATE_WITH_PC;
}
