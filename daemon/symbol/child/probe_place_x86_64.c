#include "symbol/child/probe_place.h"
#include "unwind/encoding_x86_64.h"

enum {
	OPCODE_COMPARE = 0x3b,
	/* g.stackguard0 and g.stackguard1 */
	GO_GUARD_AT = 16,
	GO_SYSTEM_GUARD_AT = 24,
	MAX_GO_CHECK_INSTRUCTIONS = 8,
};

static struct cursor from(struct cursor code, size_t offset)
{
	cursor_bytes(&code, offset);
	return code;
}

static bool compares_with_guard(struct cursor code)
{
	struct encoding encoding;

	return encoding_parse(code, &encoding) && encoding.map == MAP_ONE_BYTE &&
	       encoding.opcode == OPCODE_COMPARE && encoding.is_wide && encoding.rm == NO_REGISTER &&
	       (encoding.reg == REGISTER_RSP || encoding.reg == REGISTER_R12) &&
	       (encoding.displacement == GO_GUARD_AT || encoding.displacement == GO_SYSTEM_GUARD_AT);
}

/* A Go function starts again after its stack has grown, and after a preemption. Returns 0 if it has no check.
 */
static size_t go_stack_check_bytes(struct cursor code)
{
	struct instruction instruction;
	bool has_compared = false;
	size_t at = 0;

	for (int i = 0; i < MAX_GO_CHECK_INSTRUCTIONS && instruction_decode(from(code, at), &instruction);
	     i++) {
		if (has_compared && instruction.operation == OPERATION_BRANCH)
			return at + instruction.size;
		if (instruction.operation == OPERATION_PUSH || instruction_is_call(&instruction) ||
		    !instruction_falls_through(&instruction) ||
		    (instruction.operation == OPERATION_MOVE && instruction.target == REGISTER_RSP))
			break;
		has_compared = compares_with_guard(from(code, at));
		at += instruction.size;
	}
	return 0;
}

/* The kernel emulates a push, but must step through endbr64, which costs a second trap. */
static size_t landing_pad_bytes(struct cursor code)
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	const void *first = cursor_bytes(&code, sizeof(endbr64));
	struct instruction next;

	return first && memcmp(first, endbr64, sizeof(endbr64)) == 0 && instruction_decode(code, &next) &&
	                       next.operation == OPERATION_PUSH
	               ? sizeof(endbr64)
	               : 0;
}

size_t probe_place_skipped_bytes(struct cursor code, bool is_go)
{
	return is_go ? go_stack_check_bytes(code) : landing_pad_bytes(code);
}

/* The kernel refuses a lock prefix, most segment prefixes and traps. It has mistaken vector instructions for
 * jumps. */
bool probe_place_is_safe(struct cursor code)
{
	static const uint8_t refused[] = { 0xf0, 0x26, 0x2e, 0x36, 0x3e, 0xc4, 0xc5, 0x62, 0xcc, 0xcd, 0xf4 };
	struct instruction instruction;

	return instruction_decode(code, &instruction) && !memchr(refused, cursor_u8(&code), sizeof(refused));
}
