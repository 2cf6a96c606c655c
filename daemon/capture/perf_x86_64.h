/* The user registers in a perf sample on x86-64. */
#pragma once

#include <asm/perf_regs.h>
#include <errno.h>

#include "base/arith.h"
#include "base/cursor.h"

#include "registers.h"

#define PERF_USER_REGISTERS (((1ULL << (PERF_REG_X86_IP + 1)) - 1) | (0xffULL << PERF_REG_X86_R8))

static inline void perf_read_registers(struct cursor *record, struct user_registers *registers)
{
	static const uint8_t order[REGISTER_COUNT] = {
		REGISTER_RAX, REGISTER_RBX, REGISTER_RCX, REGISTER_RDX, REGISTER_RSI, REGISTER_RDI,
		REGISTER_RBP, REGISTER_RSP, REGISTER_RIP, REGISTER_R8,  REGISTER_R9,  REGISTER_R10,
		REGISTER_R11, REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15,
	};

	for (size_t i = 0; i < COUNT_OF(order); i++)
		registers->values[order[i]] = cursor_u64(record);
}

/*
 * The syscall instruction leaves its return address in rcx, but an exec clears that a moment before it
 * replaces the PC. The result's register holds -ENOSYS from the call's start until it has a result.
 */
static inline bool registers_show_system_call(const struct user_registers *registers)
{
	return registers->values[REGISTER_RCX] == registers->values[REGISTER_RIP] ||
	       registers->values[REGISTER_RAX] == (uint64_t)-ENOSYS;
}
