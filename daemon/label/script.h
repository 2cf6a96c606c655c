/* What an interpreter has been asked to run. */
#pragma once

#include <stddef.h>

/*
 * The script's or jar's file name, the module or the main class: a pointer into `arguments`, which
 * are each ended by a NUL. NULL if the executable is no interpreter or runs no such thing.
 */
const char *script_name(const char *exe, const void *arguments, size_t size);
