/* The options with which list and export page through a store. */
#pragma once

#include "cli/options.h"
#include "cli/selection.h"
#include "store/reader.h"

struct paging_settings {
	uint64_t page_size;    /* 0 for the default */
	const char *token;     /* NULL to start with the oldest */
	uint64_t max_profiles; /* 0 for no limit */
};

/* A command that takes a selection, the paging options, and output options of its own. */
struct paging_command {
	const char *name, *usage;
	struct selection_settings *selection;
	struct paging_settings *paging;
	const struct option *output_options;
	void *output;
};

/* Returns what options_parse() does. */
int paging_command_parse(const struct paging_command *command, int argc, char **argv, struct selection *ret,
                         struct error *err);

/* How many profiles to ask for next, after `done` of them. 0 once the maximum is reached. */
size_t paging_next_size(const struct paging_settings *settings, uint64_t done);
