/* What `everprof report` prints, as text or JSON. docs/reports.md shows each view and lists the fields. */
#pragma once

#include <stdio.h>

#include "store/totals.h"
#include "view/ranking.h"

enum report_view {
	VIEW_TABLE,
	VIEW_TREE,
	VIEW_FLAME,
	VIEW_CALLERS,
	VIEW_SOURCE,
};

/* All zeros is the Self/Total table of functions. The sample type is the profile's default. */
struct report_options {
	enum report_view view;
	struct grouping grouping;
	enum ranking_order order;
	bool inverted;          /* of the tree and the flame graph */
	const char *subject;    /* of callers and source: a name, or else a pattern */
	const char *source_dir; /* where else to look for source files */
	size_t limit;           /* 0 is the view's own default, and SIZE_MAX is no limit */
	double min_share;       /* smaller branches of the tree are hidden */

	const char *title;                 /* where the profile comes from */
	const struct tally *unfiltered;    /* what shares are of, if patterns have narrowed the profile */
	int64_t offset_ns;                 /* of a cut, from the start of the recording */
	const struct store_totals *totals; /* by service_name and step, to lead a report on a store */
};

int report_print_view(FILE *out, bool json, const struct profile *profile,
                      const struct report_options *options, struct error *err);

/* With the default options. */
int report_print(FILE *out, bool json, const struct profile *profile, struct error *err);

/* The short table and tree with which a recording of calls ends. */
int report_print_call_summary(FILE *out, const struct profile *profile, size_t rows);
