/* The child's memory, as the kernel counts it. */
#pragma once

#include <stdint.h>

struct budget {
	uint64_t limit_bytes;
	int statm_fd;
};

/* Resident memory that no file backs. */
uint64_t budget_used_bytes(const struct budget *budget);
