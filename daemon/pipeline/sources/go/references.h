/* The fixed addresses that machine code uses. Each kind of processor has its file. */
#pragma once

#include "base/cursor.h"

/* Visits them in the order of the code, which is at the ELF address `start`. */
void references_each(struct cursor code, uint64_t start, void (*visit)(void *context, uint64_t address),
                     void *context);
