/* Julia numbers each function that it compiles, in its JIT and in its images alike. */
#pragma once

#include <stddef.h>

/*
 * Finds `solve!` in julia_solve!_123 and in julia_solve!_123.1, or returns NULL. The wrappers that box
 * arguments keep their prefix, as in jfptr_solve!.
 */
const char *julia_function_in(const char *symbol, size_t *ret_length);

/* Images spell `!` as "NOT.", and so on. Undoes that in place. */
void julia_unescape(char *name);
