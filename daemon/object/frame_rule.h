/* How to find the caller's registers from one place in a function: a row of DWARF's call frame table. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "registers.h"

enum {
	RULE_EXPRESSION_BYTES = 112
};

/* The CFA, or canonical frame address, is the stack pointer just before the call. */
enum location_kind {
	LOCATION_SAME,
	LOCATION_UNDEFINED,
	LOCATION_AT_CFA,        /* in memory at CFA + offset */
	LOCATION_CFA,           /* the value is CFA + offset */
	LOCATION_REGISTER,      /* the value is register `base` + offset */
	LOCATION_AT_EXPRESSION, /* the expression is `size` bytes of the rule's, from `offset` */
	LOCATION_EXPRESSION,
};

struct location {
	uint8_t kind;
	uint8_t target; /* the caller's register that this gives */
	uint8_t base;
	uint8_t size;
	int32_t offset;
};

/* Has no padding and is zero where unused, so that equal rules are equal bytes. */
struct frame_rule {
	struct location cfa;  /* LOCATION_REGISTER or LOCATION_EXPRESSION */
	bool is_outermost;    /* there is no caller */
	bool is_signal_frame; /* the caller was interrupted, perhaps on another stack */
	uint8_t count;
	uint8_t expressions_size;
	struct location
		saved[REGISTER_COUNT]; /* the registers that change; REGISTER_PC is the return address */
	uint8_t expressions[RULE_EXPRESSION_BYTES];
};

/* Each register may be added once. */
static inline void frame_rule_add(struct frame_rule *rule, unsigned target, struct location location)
{
	location.target = target;
	rule->saved[rule->count++] = location;
}
