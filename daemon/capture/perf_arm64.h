/* The user registers in a perf sample on arm64, where perf numbers them as DWARF does. */
#pragma once

#include <asm/perf_regs.h>
#include <sys/syscall.h>

#include "base/cursor.h"

#include "registers.h"

#define PERF_USER_REGISTERS ((1ULL << (PERF_REG_ARM64_PC + 1)) - 1)

static inline void perf_read_registers(struct cursor *record, struct user_registers *registers)
{
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		registers->values[i] = cursor_u64(record);
}

/* Only the call's number shows, so this is limited to those that take the stack away. */
static inline bool registers_show_system_call(const struct user_registers *registers)
{
	uint64_t number = registers->values[REGISTER_X8];

	return number == SYS_execve || number == SYS_execveat || number == SYS_exit ||
	       number == SYS_exit_group;
}
