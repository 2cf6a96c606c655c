/* Sends workers to /proc for what events have not told of a process, and files their findings. */
#pragma once

#include "process/process_table.h"

struct inspector;

/* Returns NULL when out of memory or descriptors. */
struct inspector *inspector_new(struct process_table *table);
void inspector_free(struct inspector *inspector);

/* Has the view's snapshot read, if it has not been. Returns false while that is under way. */
bool inspector_need_snapshot(struct inspector *inspector, const struct process_view *view, uint32_t tid,
                             int64_t time_ns);

/*
 * The process has run code where we know of none: mremap and a sibling's mmap leave no event.
 * Gives it and the view an unread snapshot and returns true, but ever more rarely.
 */
bool inspector_doubt_mappings(struct process_view *view, int64_t time_ns);

/* Has the program's details read, unless they have been. */
void inspector_want_details(struct inspector *inspector, struct process *process, uint32_t tid);

/*
 * What /proc showed is good only if no event overtook it. So first gather the finished readings,
 * then replay the events up to now, then file them. Both return whether there were any.
 */
bool inspector_gather(struct inspector *inspector);
bool inspector_file(struct inspector *inspector);
int inspector_fd(const struct inspector *inspector);
