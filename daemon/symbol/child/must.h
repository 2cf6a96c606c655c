/* The child does not recover from a lack of memory. It exits, and the daemon decides what to give up. */
#pragma once

#include <errno.h>
#include <stdnoreturn.h>
#include <unistd.h>

#include "symbol/protocol.h"

/* The attribute, unlike the keyword, is part of the type, which clang compares for libdw's handler. */
static inline __attribute__((__noreturn__)) void exit_for_memory(void)
{
	_exit(CHILD_EXIT_NO_MEMORY);
}

static inline void *must_allocate(void *memory)
{
	if (!memory)
		exit_for_memory();
	return memory;
}

/* Passes every other result on. */
static inline int must_have_memory(int result)
{
	if (result == -ENOMEM)
		exit_for_memory();
	return result;
}
