/* The process that parses other people's files, confined, on the symbolizer's behalf. */
#pragma once

#include "symbol/protocol.h"

/*
 * A program that makes a symbolizer must call this when it is run with SYMBOL_CHILD_COMMAND, which is
 * then argv[0]. argv[1] is the memory budget in bytes.
 */
int symbol_child_main(int argc, char **argv);
