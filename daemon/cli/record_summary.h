/* What `record` tells its user at the end, on standard error. */
#pragma once

#include "cli/recording.h"
#include "pipeline/pipeline.h"

/* The recording is finished. */
void record_summary_print(const struct recording *recording, const struct recorded_types *types,
                          const struct pipeline_options *options, const struct sample_counts *counts);
