/* How Go lays out its frames, which depends on the processor. */
#pragma once

#include "object/go_table.h"
#include "unwind/frame_state.h"
#include "unwind/go_site.h"

enum go_trait {
	IS_OUTERMOST = 1 << 0,
	CALLER_WAS_INTERRUPTED = 1 << 1, /* no call left its return address */
	SAVES_C_REGISTERS = 1 << 2,
	RETURNS_FROM_SIGNAL = 1 << 3,
	IS_INJECTED = 1 << 4, /* a signal handler made it look as if the interrupted code had called it */
	GROWS_STACK = 1 << 5,
};

/* An address, and what the table says about it. */
struct go_frame {
	const struct code *code;
	uint64_t address;
	bool is_interrupted;
	struct go_function function;
	struct go_run frame_size;
};

/* Fills in a rule that is all zeros. Returns an enum site_kind, or fails as source_fetch() does. */
int go_frame_describe(const struct go_frame *place, enum go_role role, unsigned traits,
                      struct frame_rule *rule);

/*
 * Called on the system stack, asmcgocall stays there, and saves the old stack pointer beside a nil `g`.
 * Returns that stack pointer for such a frame at `sp`, or 0.
 */
uint64_t go_frame_sp_before_c_call(const struct stack_copy *stack, uint64_t sp);

/* Where in its frame on the system stack cgocallback keeps that stack's previous saved stack pointer. */
extern const unsigned GO_CALLBACK_SAVED_SP_AT;
