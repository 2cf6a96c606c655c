/* Answers the unwinder's question, what was mapped at an address, for one sample. */
#pragma once

#include "process/inspector.h"
#include "process/module_table.h"

struct code_finder {
	struct inspector *inspector;
	struct module_table *modules;
	const struct process_view *view;
	struct sample_origin origin;
};

/* Describes a sample of a process, with its ancestors as witnesses. */
struct sample_origin sample_origin_of(const struct process_table *table, const struct process *process,
                                      uint32_t tid, int64_t time_ns);

/* `finder` is a struct code_finder. The code's owner is its struct mapping, or NULL. */
struct code code_finder_find(void *finder, uint64_t runtime_address);
