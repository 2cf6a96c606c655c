/* What can be told from a function's name alone. */
#pragma once

#include <stddef.h>

/*
 * The length of the class, namespace or package that starts a C++, Rust, Go, Java, Python or
 * JavaScript name, or 0. The source file, which may be "", tells C's `copy.part.0` from a method.
 */
size_t class_name_length(const char *function, const char *file);

/* For a function without a symbol, as in `libfoo.so.1+0x1a2b0`, the length of the object's name; else 0. */
size_t stripped_object_length(const char *function);
