/* All that unwinding needs to know about one address in an object. It depends on the file alone. */
#pragma once

#include "object/frame_rule.h"
#include "unwind/explorer.h"
#include "unwind/unwind.h"

enum site_question {
	SITE_INTERRUPTED_AT, /* how to go on from a PC */
	SITE_RETURNED_TO,    /* how to go on from a return address */
	SITE_CALLED_BEFORE,  /* whether this can be a return address at all */
	SITE_FUNCTION_OF,    /* the function's start alone, for code that cannot be unwound */
	SITE_CODE_AT,        /* as SITE_INTERRUPTED_AT, by the instructions alone */
	SITE_CODE_FROM,      /* as SITE_RETURNED_TO, by the instructions alone */
};

enum site_kind {
	SITE_DESCRIBED,   /* the rule is from unwind data, or is that of code known by its bytes */
	SITE_GO,          /* the rule is from Go's function table, for go_step() */
	SITE_INFERRED,    /* the rule is read off the instructions, and must lead to a call */
	SITE_AFTER_CLONE, /* as SITE_INFERRED for the parent; the new thread has no caller */
	SITE_PLANTED,     /* a return address that no call left: the entry of a coroutine */
	SITE_AFTER_CALL,  /* a yes to SITE_CALLED_BEFORE; the function is the callee, if the call is direct */
	SITE_UNKNOWN,
	SITE_DAMAGED,
};

struct site {
	enum site_kind kind;
	uint64_t function_start;       /* or 0 */
	const struct frame_rule *rule; /* all zeros but for the first four kinds */
	uint8_t go_role;               /* enum go_role */
};

/* Working memory. */
struct site_examiner {
	struct explorer explorer;
	struct frame_rule rule;
};

/* The site's rule is the examiner's. Fails only as source_fetch() does. */
int site_examine(struct site_examiner *examiner, const struct code *code, enum site_question question,
                 uint64_t elf_address, struct site *ret);
