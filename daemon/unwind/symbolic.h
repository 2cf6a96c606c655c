/* Runs instructions on symbols: each value is told in terms of the registers where the run began. */
#pragma once

#include "unwind/instruction.h"

enum {
	SYMBOLIC_MAX_LOADS = 2,
	SYMBOLIC_MAX_SLOTS = 20,
};

/*
 * Add offsets[0] to `base`; then, `loads` times, take the word at that address and add the next
 * offset. A base from REGISTER_COUNT up is a value that arose on the way, such as an aligned stack
 * pointer, and NO_REGISTER is any value at all.
 */
struct symbolic_value {
	uint8_t base;
	uint8_t loads;
	int32_t offsets[SYMBOLIC_MAX_LOADS + 1];
};

struct symbolic_state {
	struct symbolic_value registers[REGISTER_COUNT];
	struct symbolic_slot {
		struct symbolic_value address, value;
	} slots[SYMBOLIC_MAX_SLOTS]; /* what was stored on the way */
	uint8_t slot_count;
	uint8_t new_bases;
};

void symbolic_state_init(struct symbolic_state *state);

/* A call is taken to have returned. Jumps change nothing. */
void symbolic_run(struct symbolic_state *state, const struct instruction *instruction);

struct symbolic_value symbolic_add(struct symbolic_value value, int64_t amount);
struct symbolic_value symbolic_load(const struct symbolic_state *state, struct symbolic_value address);

/* Gives a - b, if they differ by a constant. */
bool symbolic_difference(struct symbolic_value a, struct symbolic_value b, int32_t *ret);

/* Gives the constant by which a value differs from a register's first value, if it does. */
static inline bool symbolic_offset_from(struct symbolic_value value, unsigned number, int32_t *ret)
{
	*ret = value.offsets[0];
	return value.base == number && value.loads == 0;
}

/* The address from which a value was loaded, or the unknown value. */
struct symbolic_value symbolic_origin(struct symbolic_value value);
