/* A process can have one store in memory. It lasts while its writer or a reader has it open. */
#pragma once

#include "base/arith.h"
#include "base/text.h"

/* In the place of a store's directory. */
#define STORE_IN_MEMORY ":memory:"

/* Its limit where it stands in for a full disk. */
#define STORE_SPARE_MEMORY_BYTES (8 * MIB)

static inline bool store_is_in_memory(const char *dir)
{
	return text_equal(dir, STORE_IN_MEMORY);
}
