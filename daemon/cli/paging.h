/* The options with which list and export page through a store. */
#pragma once

#include "cli/options.h"
#include "store/reader.h"

struct paging_settings {
	uint64_t page_size;    /* 0 for the default */
	const char *token;     /* NULL to start with the oldest */
	uint64_t max_profiles; /* 0 for no limit */
};

/* --page-size, --page-token and --max-profiles, for a struct paging_settings. */
extern const struct option paging_options[];

/* How many profiles to ask for next, after `done` of them. 0 once the maximum is reached. */
size_t paging_next_size(const struct paging_settings *settings, uint64_t done);
