/* The options that say where names come from, for every command that profiles. */
#pragma once

#include "base/buffer.h"
#include "cli/options.h"
#include "symbol/symbolizer.h"

/* All zeros gives the defaults. */
struct symbol_settings {
	struct text_list debug_dirs;
	struct buffer debuginfod_urls;
	const char *debuginfod_cache_dir;
	uint64_t debuginfod_quota_bytes;
	uint64_t memory_budget_bytes;
};

extern const struct option symbol_options[];

void symbol_settings_done(struct symbol_settings *settings);

/* The result borrows from the settings. */
struct symbolizer_options symbol_settings_options(const struct symbol_settings *settings);
