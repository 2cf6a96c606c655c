/* Sampled allocations, added up by stack, and which of them are still live. All zeros is empty. */
#pragma once

#include "capture/heap_watch.h"
#include "pipeline/collector.h"

struct heap_ledger {
	/* What a process had live at its exit stays so: its leaks. Otherwise it is no longer in use. */
	bool keeps_leaks;

	struct map sites;       /* by a hash of the stack */
	struct map allocations; /* by ID: those that were live at the last check, and newer ones */
	struct map cuts;        /* by PID; see heap_ledger_cut() */
	size_t checked_count;   /* of allocations after the last check */
	uint64_t checks;
};

void heap_ledger_done(struct heap_ledger *ledger);

/* Returns 0 or -ENOMEM. */
int heap_ledger_add(struct heap_ledger *ledger, const struct sample *sample, struct kept_stack *stack);

/* What the process allocated before this time is not live: it has gone, or its free could go unseen. */
void heap_ledger_cut(struct heap_ledger *ledger, uint32_t pid, int64_t time_ns);

/* Finds out what has been freed. */
void heap_ledger_check(struct heap_ledger *ledger, struct heap_watch *watch, int64_t now_ns);

/* Whether the stacks that are yet to be reported have the names of their leaves. */
bool heap_ledger_has_names(const struct heap_ledger *ledger);

/* Adds to the open interval what was allocated since the last report, and was live at the last check. */
void heap_ledger_report(struct heap_ledger *ledger, struct collector *collector, int64_t now_ns);
