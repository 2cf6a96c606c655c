/* What unwinding needs to know about an address in Go code, from the program's function table. */
#pragma once

#include "unwind/site.h"

/* The runtime's functions that take more than their rule to get past. */
enum go_role {
	GO_ROLE_PLAIN,
	GO_ROLE_WRAPPER, /* nothing but wrappers is at the address */
	GO_ROLE_PANIC,   /* a wrapper that calls it is shown */
	GO_ROLE_MSTART,
	GO_ROLE_SYSTEMSTACK,
	GO_ROLE_MORESTACK,
	GO_ROLE_MCALL,
	GO_ROLE_GOGO,
	GO_ROLE_CALL_OF_C,
	GO_ROLE_CALL_FROM_C,
	GO_ROLE_CLONE,
	GO_ROLE_MOVES_SP, /* such as a caller of the vDSO; the rule goes by the frame pointer */
	GO_ROLE_COUNT,
};

_Static_assert(GO_ROLE_COUNT <= 16, "the site cache has four bits for a role");

/*
 * As site_examine(), but fails with -ENOENT if the address is not in Go code. SITE_INFERRED comes without
 * a rule, which is yet to be read off the instructions.
 */
int go_site_examine(const struct code *code, uint64_t elf_address, bool is_interrupted,
                    struct frame_rule *storage, struct site *ret);
