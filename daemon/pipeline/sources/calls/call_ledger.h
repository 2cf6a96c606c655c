/* Joins the kernel's counts with their stacks, and adds what is new of them to the open interval. */
#pragma once

#include "capture/call_watch.h"
#include "pipeline/collector.h"

/* Starts as zeros but for the collector. */
struct call_ledger {
	struct collector *collector;
	struct map accounts;  /* by the ID of an entry */
	struct map processes; /* by PID: the latest of a chain */
	size_t unsettled;     /* entries that the last reading had to put off */
	uint64_t new_calls;   /* that the last reading found, whether or not it put them off */
	int64_t now_ns;
	bool may_get_stacks;
};

void call_ledger_done(struct call_ledger *ledger);

/* Keeps a process's mappings at hand for a while after its end, for calls that come without a stack. */
void call_ledger_note_process(struct call_ledger *ledger, struct process *process);

void call_ledger_add_stack(struct call_ledger *ledger, const struct sample *sample, struct kept_stack *stack);

/* Not during capture_read(). */
void call_ledger_read(struct call_ledger *ledger, struct call_watch *watch);
