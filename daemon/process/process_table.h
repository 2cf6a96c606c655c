/* Who is running: the kernel's events, replayed in order. Touches no file. All zeros is empty. */
#pragma once

#include "process/process.h"

struct process_table {
	struct map by_pid;
	struct map files; /* see mapped_file_share() */
	uint64_t last_id;
};

void process_table_done(struct process_table *table);

void process_table_apply(struct process_table *table, const struct process_event *event);

/* For want of memory: only makes sure that nothing stays known which the event has made untrue. */
void process_table_pass_over(struct process_table *table, const struct process_event *event);

/* The process that a sample is of, borrowed. Returns NULL when out of memory. */
struct process *process_table_identify(struct process_table *table, const struct sample *sample);

static inline struct process *process_table_get(const struct process_table *table, uint32_t pid)
{
	return map_get(&table->by_pid, pid);
}

/* Forgets processes that have ended. Call it every second or so. */
void process_table_sweep(struct process_table *table, int64_t now_ns);

/* Forgets the processes that nothing else holds. /proc tells of them again if they are sampled. */
void process_table_shed(struct process_table *table, int64_t now_ns);
