/* The three forms of a code object's line table. */
#pragma once

#include "base/cursor.h"

/*
 * The line of an instruction, which is counted in units of two bytes; 0 if it has none. The table may be
 * cut short from 3.10 on.
 */
uint32_t python_line_of(unsigned minor, struct cursor table, uint32_t first_line, uint32_t instruction);
