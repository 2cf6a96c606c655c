/* Gives up, for good, every capability that a profiling command will not need. */
#pragma once

#include "pipeline/pipeline.h"

/* What a command does beyond running a pipeline with its first options. */
struct privilege_needs {
	bool reloads;          /* any type of profile may be switched on later */
	bool records;          /* writes files for the user who called sudo, and signals a command */
	const char *store_dir; /* may be NULL */
};

/* Capabilities belong to a thread, so this comes before any other thread starts. */
int privileges_narrow(const struct pipeline_options *options, struct privilege_needs needs,
                      struct error *err);
