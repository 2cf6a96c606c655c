/*
 * Keeps probes in the processes that are to be counted. A file that only they use is probed as a whole,
 * which holds for every child from its first instruction. One that others use too is probed process by
 * process, which spares the others but comes late for a new child.
 */
#pragma once

#include "pipeline/pipeline.h"
#include "pipeline/sources/calls/probe_notes.h"

struct prober_options {
	const struct pipeline_options *pipeline;
	struct probe_notes *notes;
	int program_fd;
	uint64_t cookie;
	bool is_choosy; /* only processes that are added, and their children; else the whole scope */
};

struct prober;

int prober_new(const struct prober_options *options, struct prober **ret, struct error *err);
void prober_free(struct prober *prober);

/* Blocks until the command's files, or the processes that are running, have their probes. */
int prober_prepare(struct prober *prober, struct error *err);

/* Whether the command may run or load code other than that which has been searched ahead. */
bool prober_expects_more_code(const struct prober *prober);

void prober_add_process(struct prober *prober, uint32_t pid);
bool prober_has_process(const struct prober *prober, uint32_t pid);
void prober_remove_process(struct prober *prober, uint32_t pid);
void prober_on_event(struct prober *prober, const struct process_event *event, bool maps_program);

/* While it is paused there are no probes, but it keeps track of the processes. */
void prober_set_paused(struct prober *prober, bool is_paused);

/* Call it when the descriptor is readable, and every second or sooner. */
void prober_work(struct prober *prober, int64_t now_ns);
int prober_fd(const struct prober *prober);
bool prober_is_busy(const struct prober *prober);
