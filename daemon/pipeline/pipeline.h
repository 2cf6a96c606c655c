/*
 * The loop that turns samples into profiles: capture, processes, unwinding, names, labels. It runs
 * on the caller's thread, which it never blocks on a file, and hands over each sealed interval.
 */
#pragma once

#include "capture/capture.h"
#include "label/containers.h"
#include "label/relabel.h"
#include "pipeline/budget/cpu_guard.h"
#include "pipeline/budget/governor.h"
#include "pipeline/counts.h"
#include "pipeline/quality.h"
#include "profile/batch.h"
#include "profile/type_set.h"
#include "symbol/symbolizer.h"

enum profile_grouping {
	GROUP_ALL,        /* one profile an interval, even if it is empty */
	GROUP_BY_PROCESS, /* labelled with comm alone */
	GROUP_BY_LABELS,  /* a labelled profile for each process; those that came and went share by labels */
};

/* What `calls` counts. */
struct probe_options {
	const char *const *patterns; /* none: the program's own functions */
	size_t pattern_count;
	const char *const *files; /* to probe from the start, besides the command's own */
	size_t file_count;
	enum probe_reach {
		PROBE_REACH_AUTO,
		PROBE_REACH_PROCESS,
		PROBE_REACH_FILE,
	} reach;
	uint64_t calls_per_second; /* the budget of all processes together; 0 for none */
	/* May be NULL, and then the notes are logged. Filled in when the pipeline finishes. */
	struct probe_report {
		size_t function_count;
		struct buffer notes; /* a line for each thing that the counts lack */
	} *report;
};

struct heap_options {
	uint64_t sample_bytes;     /* the mean distance between samples; 0 for the default */
	uint64_t calls_per_second; /* the budget of each process; 0 for none */
};

struct pipeline_options {
	struct probe_options probes;
	char *const *command;           /* with SCOPE_COMMAND: its words and a NULL */
	struct capture_options capture; /* wants_labels follows from the grouping */
	struct symbolizer_options symbols;
	struct containers_options containers; /* for GROUP_BY_LABELS */
	struct memory_plan memory;            /* it sets the ring budget and the symbol child's */
	double cpu_limit;                     /* in CPUs, or a CPU_LIMIT_; only for continuous capture */
	struct heap_options heap;
	int64_t interval_ns;
	enum profile_grouping grouping;
	const struct labels
		*labels; /* may be NULL; profile labels with GROUP_BY_LABELS, else sample labels */
	const struct relabel_rules *rules; /* may be NULL; for GROUP_BY_LABELS */
	unsigned types;          /* enum profile_type; for the processes whose labels do not choose */
	bool disabled;           /* take no samples at all */
	bool timeline;           /* give each sample the label `timestamp` */
	struct quality *quality; /* may be NULL; filled as intervals are sealed */

	/* Takes the batch, and must not block. */
	void (*on_batch)(void *context, struct profile_batch *batch);
	void *context;

	/* May be NULL. What a sink that adds all batches up holds so far; another thread may write it. */
	const _Atomic uint64_t *kept_bytes;

	/* With GROUP_BY_LABELS and no rules: gets each interval once more, in another grouping. */
	struct second_sink {
		enum profile_grouping grouping;
		void (*on_batch)(void *context, struct profile_batch *batch); /* may be NULL */
		void *context;
	} also;

	/* Sees the scope's process events. */
	struct event_watcher {
		void (*on_event)(void *context, const struct process_event *event); /* may be NULL */
		void *context;
	} watcher;
};

struct pipeline;

/* Starts sampling. What the options point to must outlive the pipeline. */
int pipeline_new(const struct pipeline_options *options, struct pipeline **ret, struct error *err);
void pipeline_free(struct pipeline *pipeline);
DEFINE_SCOPED(struct pipeline *, pipeline_free)

enum {
	PIPELINE_MAX_FDS = 8
};
#define NO_DEADLINE INT64_MAX

/*
 * Works until one of the caller's descriptors is readable, and returns its index; or until the
 * monotonic deadline, and returns -ETIME. Negative descriptors are ignored.
 */
int pipeline_run(struct pipeline *pipeline, const int *fds, size_t fd_count, int64_t deadline_ns);

/* The same, but also -ETIME whenever it has read samples: within a second, and with no wake-up of its own. */
int pipeline_take_turn(struct pipeline *pipeline, const int *fds, size_t fd_count, int64_t deadline_ns);

/*
 * Takes the frequency, interval, labels, rules, types, CPU limit and `disabled` from the options, with no gap
 * in sampling. From now on it uses the new labels and rules, also for the open interval, and not the old.
 */
void pipeline_reconfigure(struct pipeline *pipeline, const struct pipeline_options *options);

/* Has the open interval end now. The next one is of full length. */
void pipeline_cut(struct pipeline *pipeline);

/* Stops sampling, waits a bounded time for files and names, and hands over all that is left. */
void pipeline_finish(struct pipeline *pipeline);

struct budget_status {
	struct memory_status memory;
	double cpu_limit;      /* in CPUs; 0 for none */
	unsigned frequency_hz; /* in force for most processes */
	uint64_t rate_lowerings;
};

struct budget_status pipeline_budgets(const struct pipeline *pipeline);
void pipeline_counts(const struct pipeline *pipeline, struct sample_counts *ret);
struct pod_watch_status pipeline_pod_watch(const struct pipeline *pipeline); /* with GROUP_BY_LABELS */
unsigned pipeline_lacking_types(const struct pipeline *pipeline);            /* that this host cannot do */
const struct capture_measure *pipeline_measure(const struct pipeline *pipeline);
