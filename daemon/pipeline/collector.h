/* Takes samples and events from the sampler, and fills the open interval with unwound stacks. */
#pragma once

#include "pipeline/cgroup_paths.h"
#include "pipeline/pacer.h"
#include "pipeline/waiting.h"
#include "process/inspector.h"
#include "runtime/runtimes.h"

enum {
	MAX_KERNEL_FRAMES = 128
};

struct collector_options {
	const struct symbolizer_options *symbols;
	uint64_t block_budget_bytes, name_budget_bytes, waiting_budget_bytes;
	bool wants_labels, timeline;
	struct capture *capture;
	struct pacer *pacer;
	struct containers *containers; /* with wants_labels */
};

struct collector {
	struct collector_options options;
	struct interval *open; /* the caller's */
	uint64_t dropped_no_memory, dropped_by_rule;

	struct process_table processes;
	struct cgroup_paths cgroups;
	struct inspector *inspector;
	struct module_table *modules;
	struct names *names;
	struct unwinder *unwinder;
	struct runtimes *runtimes;
	struct waiting_queue waiting;

	/* Scratch space for one sample. There is room for a placeholder at each end. */
	struct unwind_result unwound;
	struct frame *frames[MAX_KERNEL_FRAMES + UNWIND_MAX_FRAMES + 2];
};

int collector_new(const struct collector_options *options, struct collector **ret, struct error *err);

/* No sample may be waiting, and every interval must have been freed. */
void collector_free(struct collector *collector);
DEFINE_SCOPED(struct collector *, collector_free)

struct capture_sink collector_sink(struct collector *collector);

/* Tries the waiting samples again. Those that have waited since before `give_up_ns` go in as they are. */
void collector_retry(struct collector *collector, int64_t give_up_ns);

/* Sends for what the member's labels and main mapping need, and returns whether it is all there. */
bool collector_describe(struct collector *collector, struct member *member);
