/*
 * Asks the kernel about single symbols, through BPF. That takes microseconds and no memory, where reading
 * /proc/kallsyms takes a tenth of a second and megabytes, and again after each change.
 */
#pragma once

#include "symbol/kallsyms.h"

struct kernel_lookup;

/* Returns NULL without Linux 5.16 or the right to load BPF, and where the kernel hides its addresses. */
struct kernel_lookup *kernel_lookup_new(void);
void kernel_lookup_free(struct kernel_lookup *lookup);

/* Whether the address is in the kernel's own image, whose names never change. */
bool kernel_lookup_is_in_image(const struct kernel_lookup *lookup, uint64_t address);

bool kernel_lookup_find(struct kernel_lookup *lookup, uint64_t address, char name[KERNEL_NAME_MAX_BYTES]);
