/* The options that `record` and `agent` share, and the pipeline's options that follow from them. */
#pragma once

#include "cli/probe_options.h"
#include "cli/scope_options.h"
#include "cli/symbol_options.h"
#include "pipeline/pipeline.h"

struct type_choice {
	bool is_given;
	unsigned set, first; /* enum profile_type; all of them, and the one that was named first */
};

struct profiling_settings {
	struct scope_settings scope;
	struct symbol_settings symbols;
	uint64_t frequency_hz;       /* 0 for the command's default */
	uint64_t memory_limit_bytes; /* 0 for the default */
	enum sampler_choice sampler;
	struct type_choice types;
	struct heap_options heap;
	struct labels labels;
	struct probe_settings probes;
	bool ignored;
};

/* For a struct profiling_settings. Its scope and symbols have tables of their own. */
extern const struct option profiling_options[], memory_options[];

void profiling_settings_done(struct profiling_settings *settings);

/*
 * Fills in the scope, the sampler, the symbols, the labels and the memory plan, for which it looks at
 * `capture.continuous`. -EINVAL is wrong usage.
 */
int profiling_settings_apply(struct profiling_settings *settings, struct pipeline_options *options,
                             struct error *err);

/* Fills in only what can change while the pipeline runs. */
void profiling_settings_apply_live(const struct profiling_settings *settings,
                                   struct pipeline_options *options);

/* A parser for `struct option`: a uint64_t of hertz. */
int option_frequency(const char *value, void *field, struct error *err);

/* Likewise, a struct type_choice. */
int option_type(const char *value, void *field, struct error *err);
