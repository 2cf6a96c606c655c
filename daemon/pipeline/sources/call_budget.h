/* Decides when probed functions are called too often to stay probed, and for how long they then rest. */
#pragma once

#include <stdint.h>

/* All zeros is a budget of which nothing is spent. */
struct call_budget {
	double spent_calls; /* beyond those that time has paid for */
	int64_t time_ns;
};

/*
 * Takes the calls since the last time. Returns 0 while they are within `calls_per_second`, with a burst of
 * two seconds' worth; and else a rest that brings their average back to it.
 */
int64_t call_budget_spend(struct call_budget *budget, uint64_t calls, uint64_t calls_per_second,
                          int64_t now_ns);
