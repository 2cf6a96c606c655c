/*
 * What a source of other profiles than the timer's implements. It runs on the pipeline's thread and never
 * waits. It gets stacks by sending samples through the sampler's ring or collector_take(), or makes them
 * with kept_stack_new(), and adds values for them with collector_add().
 */
#pragma once

#include "pipeline/collector.h"
#include "pipeline/pipeline.h"

/* The first member of the source's own state, which starts as zeros. */
struct type_source {
	const struct type_source_kind *kind;
	const struct pipeline_options *options;
	struct collector *collector;
	struct capture *capture;
	unsigned types; /* those of its kind that are wanted for some process; never none */
	int fd;         /* the source's to set: readable when work() is due; or -1 */
	int64_t due_ns; /* the source's to set: when work() is due anyway */
};

/* Any function but start() may be NULL. */
struct type_source_kind {
	unsigned types;
	size_t state_bytes;
	bool finds_processes; /* also idle ones, so it runs whenever a rule may choose types */

	/* In the agent a failure is a warning. done() is called even then. */
	int (*start)(struct type_source *source, struct error *err);
	void (*done)(struct type_source *source);

	/* The types, the options or the rules have changed: what on_verdict() said no longer holds. */
	void (*reconfigure)(struct type_source *source);

	/* In the agent: the types that the sample's process is to have. Told at each sample of any type. */
	void (*on_verdict)(struct type_source *source, const struct sample *sample, struct process *process,
	                   unsigned types);

	/* After the process table has applied it. */
	void (*on_event)(struct type_source *source, const struct process_event *event);

	/* A sample whose `source_types` has one of the kind's was unwound. Those that waited for a file come
	 * late. */
	void (*on_stack)(struct type_source *source, const struct sample *sample, struct kept_stack *stack,
	                 struct interval *interval);

	/* Also called whenever files or mappings have arrived. */
	void (*work)(struct type_source *source, int64_t now_ns);

	/* The open interval is about to close: add what is a state, such as live bytes. */
	void (*end_interval)(struct type_source *source);

	/* Take a last reading and no more. Asked again, for a bounded time, until it returns true. */
	bool (*finish)(struct type_source *source);
};

/* Whether some rule names __types__. */
bool rules_choose_types(const struct pipeline_options *options);

/* NULL ends it. */
extern const struct type_source_kind *const type_source_registry[];
