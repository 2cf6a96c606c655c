/* Turns a closed interval into labelled profiles, which never change again. */
#pragma once

#include "pipeline/interval.h"
#include "pipeline/pipeline.h"

/* Returns NULL when out of memory. */
struct profile_batch *seal_interval(const struct interval *interval, const struct pipeline_options *options,
                                    const struct capture_measure *measure);
