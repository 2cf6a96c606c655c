/* The child's memory, as the kernel counts it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct budget {
	uint64_t limit_bytes;
	bool is_thrifty; /* see struct symbolizer_options */
	int statm_fd;

	/* May be NULL. Forgets other files than the one in use, until at most this much is used. */
	void (*make_room)(void *context, uint64_t most_used_bytes);
	void *context;
};

/* Resident memory that no file backs. */
uint64_t budget_used_bytes(const struct budget *budget);
