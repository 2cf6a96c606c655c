/* Each JIT has its own way to pack a function, its file and its line into one symbol. */
#pragma once

#include "profile/language.h"

struct jit_name {
	const char *function, *file; /* neither is NULL, and either may be empty */
	uint32_t start_line;
	enum language language;
};

/* Cuts `symbol` up in place. One of an unknown form stays as it is. */
struct jit_name jit_name_parse(char *symbol);
