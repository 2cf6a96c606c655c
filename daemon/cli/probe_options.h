/* The options that say what `calls` counts. */
#pragma once

#include "cli/options.h"
#include "pipeline/pipeline.h"

struct probe_settings {
	struct text_list patterns, files;
	enum probe_reach reach;
	uint64_t calls_per_second;
};

/* For a struct probe_settings. The second is only for `record`. */
extern const struct option probe_options[], probe_file_options[];

void probe_settings_done(struct probe_settings *settings);
void probe_settings_apply(const struct probe_settings *settings, struct probe_options *options);

/* -EINVAL if they are given and `calls` is not among the types. */
int probe_settings_check(const struct probe_settings *settings, unsigned types, struct error *err);

/* Fails if nothing was probed. */
int probe_report_log(const struct probe_report *report, struct error *err);
