/* All that unwinding needs to know about one address in an object. It depends on the file alone. */
#pragma once

#include "object/frame_rule.h"
#include "unwind/unwind.h"

enum site_kind {
	SITE_DESCRIBED,   /* the rule is from unwind data, or is that of code known by its bytes */
	SITE_INFERRED,    /* the rule is read off the instructions, and must lead to a call */
	SITE_AFTER_CLONE, /* as SITE_INFERRED for the parent; in the new thread there is no caller */
	SITE_GO,          /* the rule is from Go's function table, for go_step() */
	SITE_PLANTED,     /* a return address that no call left: the entry of a coroutine */
	SITE_UNKNOWN,
	SITE_DAMAGED,
};

struct site {
	enum site_kind kind;
	uint64_t function_start;       /* or 0 */
	const struct frame_rule *rule; /* all zeros for the last three kinds */
	uint8_t go_role;               /* enum go_role */
};

/*
 * The address is an interrupted PC or a return address. The rule is written to `storage`.
 * Fails only as source_fetch() does.
 */
int site_examine(const struct code *code, uint64_t elf_address, bool is_interrupted,
                 struct frame_rule *storage, struct site *ret);
