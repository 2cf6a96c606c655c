/*
 * Which processes are in scope, as far as user space can tell from their events. The kernel sends
 * the events of every process, and without BPF the samples too.
 */
#pragma once

#include "capture/capture.h"

struct scope_filter {
	int kind;         /* of the capture_scope */
	uint8_t *members; /* a bit for each PID; NULL for SCOPE_ALL */
	uint32_t awaits_exec;
	char comm[COMM_BYTES];
	char *cgroup_dir;
};

/* Returns 0 or -ENOMEM. */
int scope_filter_init(struct scope_filter *filter, const struct capture_scope *scope);
void scope_filter_done(struct scope_filter *filter);

/* Learns from the event, and tells whether it may concern the scope. */
bool scope_filter_takes_event(struct scope_filter *filter, const struct process_event *event);

bool scope_filter_has(const struct scope_filter *filter, uint32_t pid);

/* For a process that the kernel has found to be in scope. */
void scope_filter_add(struct scope_filter *filter, uint32_t pid);

/* No event tells of a move between cgroups, so scope_filter_has() needs this now and then. */
void scope_filter_read_cgroup(struct scope_filter *filter);

/* Asks the capture's own filter, as of its last read. Not for SCOPE_CGROUP. */
bool capture_has_process(const struct capture *capture, uint32_t pid);
