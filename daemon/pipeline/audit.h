/* Counts how many of a sealed interval's stacks are whole and named. */
#pragma once

#include "pipeline/counts.h"
#include "pipeline/interval.h"
#include "pipeline/quality.h"

/* Adds to kept, whole and named; and to `quality`, unless that is NULL. */
void audit_interval(const struct interval *interval, struct sample_counts *counts, struct quality *quality);
