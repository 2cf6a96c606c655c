#pragma once

#include <elf.h>

#include "registers.h"

enum {
	MACHINE_NATIVE = EM_X86_64,
	MACHINE_32_BIT = EM_386,
	MACHINE_PAGE_BYTES = 4096,
	RESULT_REGISTER = REGISTER_RAX, /* of a system call */

	/* A bit for each register that a function hands back as it found it. */
	CALLEE_SAVED_REGISTERS = 1 << REGISTER_RBX | 1 << REGISTER_RBP | 1 << REGISTER_R12 |
	                         1 << REGISTER_R13 | 1 << REGISTER_R14 | 1 << REGISTER_R15,
};
