/* What one reading found for one type: stacks of addresses, with their values. It refers to nothing else. */
#pragma once

#include "pipeline/interval.h"

enum go_rate_state {
	GO_RATE_ON,
	GO_RATE_OFF,
	GO_RATE_NOT_FOUND, /* or some other variable that the type needs */
};

struct go_finding_key {
	uint32_t stack, labels; /* among the findings'; 0 for none */
	uint16_t end;           /* enum unwind_end */
	uint16_t state;         /* enum thread_state */
};

struct go_findings {
	enum go_rate_state rate_state;
	int64_t period;   /* or 0 */
	bool is_complete; /* otherwise its changes hold, and its states do not */
	bool is_over_limit;

	struct intern stacks; /* of runtime addresses within instructions, the leaf first */
	struct intern labels; /* encoded as in a go_thread */
	struct intern keys;
	ARRAY(struct tally) tallies; /* beside the keys */
	uint64_t dropped;            /* for want of memory */
};

/* In place of an address: the goroutine was running, and what it called is not known. */
#define GO_RUNNING_FRAME UINT64_C(0)

struct go_stack_trace {
	enum unwind_end end;
	size_t count;
	uint64_t addresses[UNWIND_MAX_FRAMES];
};

void go_findings_free(struct go_findings *findings);
DEFINE_SCOPED(struct go_findings *, go_findings_free)

/* Returns their number, or 0 if there are none or there is no room. */
uint32_t go_findings_add_labels(struct go_findings *findings, const void *encoded, size_t size);

void go_findings_add(struct go_findings *findings, const struct go_stack_trace *trace, uint32_t labels,
                     enum thread_state state, const int64_t values[MAX_TYPE_VALUES]);
