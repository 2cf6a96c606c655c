/* Compilers move a function's rare paths elsewhere, and a stripped file does not say where. */
#pragma once

#include "unwind/unwind.h"

/*
 * Fills `starts` with the ELF addresses of such parts, and leaves the rest of it alone. Returns 0, -ENOMEM,
 * or fails as source_fetch() does.
 */
int python_find_split_parts(const struct code *code, struct object_symbol function, uint64_t *starts,
                            size_t capacity);
