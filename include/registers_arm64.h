/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

/* x0 to x30 have their own numbers. */
enum register_number {
	REGISTER_X0,
	REGISTER_X1,
	REGISTER_X2,
	REGISTER_X3,
	REGISTER_X8 = 8,
	REGISTER_X16 = 16,
	REGISTER_X17,
	REGISTER_X19 = 19,
	REGISTER_X27 = 27,
	REGISTER_X28,
	REGISTER_FP,
	REGISTER_LINK,
	REGISTER_SP,
	REGISTER_PC,
	REGISTER_COUNT,

	REGISTER_RESULT = REGISTER_X0,
	REGISTER_SECOND_ARGUMENT = REGISTER_X1,
	REGISTER_GOROUTINE = REGISTER_X28,
};

typedef __u64 register_set;

enum {
	/* The ABI has none, but Go keeps a frame pointer just below the stack pointer. */
	RED_ZONE_BYTES = 16,
	CALL_PUSHED_BYTES = 0,
	HAS_LINK_REGISTER = 1,
};
