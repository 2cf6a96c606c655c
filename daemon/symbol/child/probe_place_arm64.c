#include "symbol/child/probe_place.h"
#include "unwind/encoding_arm64.h"

enum {
	/* g.stackguard0 and g.stackguard1 */
	GO_GUARD_AT = 16,
	GO_SYSTEM_GUARD_AT = 24,
	MAX_GO_CHECK_BYTES = 8 * INSTRUCTION_BYTES,
};

static bool loads_guard(struct cursor code)
{
	struct instruction load;

	return instruction_decode(code, &load) && load.operation == OPERATION_LOAD &&
	       load.source == REGISTER_GOROUTINE && load.target == REGISTER_X16 &&
	       (load.amount == GO_GUARD_AT || load.amount == GO_SYSTEM_GUARD_AT);
}

/* A Go function starts again after its stack has grown, and after a preemption. Its check ends in `b.ls`. */
size_t probe_place_skipped_bytes(struct cursor code, bool is_go)
{
	if (!is_go || !loads_guard(code))
		return 0;
	for (size_t at = INSTRUCTION_BYTES; at <= MAX_GO_CHECK_BYTES; at += INSTRUCTION_BYTES)
		if ((cursor_u32(&code) & 0xff00001f) == 0x54000009)
			return at;
	return 0;
}

/*
 * The kernel refuses exclusive loads and stores, system calls and traps, and most uses of system registers.
 * Before Linux 6.12 it ran loads of literals against its own memory.
 */
bool probe_place_is_safe(struct cursor code)
{
	uint32_t word = cursor_u32(&code);
	bool is_exclusive = (word & 0x3f800000) == 0x08000000, is_literal = (word & 0x3b000000) == 0x18000000;
	bool is_system = (word & 0xfe000000) == 0xd4000000, is_hint = (word & 0xfffff01f) == A64_NOP;

	return word >> 16 && !is_exclusive && !is_literal && (!is_system || is_hint);
}
