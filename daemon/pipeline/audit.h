/* Counts how many of a sealed interval's stacks are whole and named. */
#pragma once

#include "pipeline/counts.h"
#include "pipeline/interval.h"
#include "pipeline/quality.h"

/* Counts the interval's sample of this index. `quality` may be NULL. */
void audit_sample(const struct interval *interval, size_t index, struct kept_counts *counts,
                  struct quality *quality);
