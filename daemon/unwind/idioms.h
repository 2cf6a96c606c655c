/* Code that is known by its instructions, and the processor's fixed rules. Addresses are ELF addresses. */
#pragma once

#include "object/frame_rule.h"
#include "unwind/code_reader.h"

/* The rule for a function whose frame pointer points at its caller's. */
extern const struct frame_rule FRAME_POINTER_RULE;

/* Whether a call instruction ends here. `ret_target` is 0 unless the call is direct. */
bool idiom_follows_call(struct code_reader *reader, uint64_t address, uint64_t *ret_target);

/* Whether this is the code that returns from a signal handler. If so, gives its start and its rule. */
bool idiom_is_signal_return(struct code_reader *reader, uint64_t address, uint64_t *ret_start,
                            struct frame_rule *ret);

/* Whether this is in the first instructions that a program, its loader or a new thread runs. */
bool idiom_is_program_entry(struct code_reader *reader, uint64_t address);
bool idiom_is_thread_entry(struct code_reader *reader, uint64_t address);

/* Whether this is between clone() and the branch on its result, where either thread may be. */
bool idiom_is_after_clone(struct code_reader *reader, uint64_t address);

/* How much a jump through a slot has on the stack below the return address, as lazy binding has. */
unsigned idiom_bytes_passed_by_jump(struct code_reader *reader, uint64_t address);

/* Corrects a rule from unwind data where the C library's is known to be wrong. */
void idiom_mend_rule(struct code_reader *reader, uint64_t address, struct frame_rule *rule);
