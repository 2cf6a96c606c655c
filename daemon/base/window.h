#pragma once

#include <stdint.h>

/* Bytes of a process's memory. They may hold secrets: never store, log or send them. */
struct memory_window {
	uint64_t address;
	uint64_t size;
	const uint8_t *bytes;
};
