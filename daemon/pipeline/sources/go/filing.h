/* Puts findings into the open interval. */
#pragma once

#include "pipeline/collector.h"
#include "pipeline/sources/go/findings.h"

struct go_filing {
	struct collector *collector;
	struct process *process;
	const char *comm;
};

/* Sends for the program's mapping and file. Returns false while they are on their way. */
bool go_filing_is_ready(const struct go_filing *filing, uint64_t entry_address);

/* `columns` has a bit for each of the type's values that is to be added. */
void go_filing_add(const struct go_filing *filing, const struct go_findings *findings, enum profile_type type,
                   unsigned columns);
