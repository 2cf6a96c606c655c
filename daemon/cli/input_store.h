/* Profiles from a store, in the shapes that report and diff need. */
#pragma once

#include "cli/input_files.h"
#include "store/totals.h"
#include "view/groups.h"

/* The sum of the selection, with the label that the grouping needs. */
int input_store_sum(struct store_reader *reader, const struct selection *selection, struct grouping grouping,
                    struct profile **ret, struct error *err);

/* Totals by service_name, in about `most_steps` steps that each hold a whole number of intervals. */
int input_store_overview(struct store_reader *reader, const struct selection *selection,
                         const char *sample_type, size_t most_steps, struct store_totals *ret,
                         struct error *err);

/* Appends sums of consecutive parts of the selection. Their durations add up to the selection's span. */
int input_store_parts(struct store_reader *reader, const struct selection *selection,
                      struct grouping grouping, struct profile_list *parts, struct error *err);
