#pragma once

#include "symbol/protocol.h"

/*
 * Writes a symbol as its programmer knows it: C++ without parameters, Rust without hashes, Fortran as
 * module::procedure, Julia without its numbers, and without the suffixes that mark a compiler's copies of a
 * function. What cannot be demangled, or would not fit, stays as it is.
 */
void demangle(const char *symbol, char out[SYMBOL_TEXT_MAX_BYTES]);
