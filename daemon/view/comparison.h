/* What changed between two sets of profiles, and whether it is more than noise. docs/reports.md has the
 * method. */
#pragma once

#include "view/ranking.h"
#include "view/statistics.h"

enum normalize {
	NORMALIZE_NONE,
	NORMALIZE_DURATION,
	NORMALIZE_TOTAL,
};

enum side {
	SIDE_BASE,
	SIDE_NEW,
	SIDE_COUNT,
};

/* All runs of both sides have the same sample types, and the same one as their default. */
struct run {
	const struct profile *profile;
	double whole; /* the total before any pattern narrowed the profile */
};

struct runs {
	struct run *items;
	size_t count, capacity;
};

struct comparison_options {
	struct grouping grouping;
	enum ranking_order order;
	enum normalize normalize;
	bool runs_are_parts; /* of one range, and add up; otherwise they are repeats, and are averaged */
	double min_share;    /* smaller rows are no regression */
	double fail_above;   /* a fraction; NAN for no gate */
	const char *subject; /* NULL, or the name or pattern of the function whose callers are compared */
};

/* In the sample type's unit, after scaling. */
struct change {
	double before, after;
	struct estimate difference;
	double p_value;
	bool real;      /* more than noise */
	bool exceeds;   /* large enough, and up by more than the gate allows */
	bool regressed; /* both */
};

/* after / before - 1; infinite for what is new. */
double change_relative(const struct change *change);

struct change_row {
	uint32_t group;
	struct change self, total;
};

/* The largest change comes first. */
struct change_rows {
	struct change_row *items;
	size_t count, capacity;
};

struct comparison {
	struct comparison_options options;
	struct measure measure;
	size_t run_counts[SIDE_COUNT];
	double wholes[SIDE_COUNT];       /* unscaled: the mean of repeats, or the sum of parts */
	double durations_ns[SIDE_COUNT]; /* likewise */
	double scale;                    /* by which the new side is multiplied */

	struct groups groups;
	struct change total;
	struct change_rows rows;
	size_t regression_count;

	uint32_t subject; /* a group, or 0 */
	size_t other_subjects;
	struct change_rows callers, callees; /* with totals only */
};

/* Each side has a run. The result borrows from them. Call comparison_done() after a failure too. */
int comparison_build(struct comparison *comparison, const struct runs sides[SIDE_COUNT],
                     const struct comparison_options *options, struct error *err);
void comparison_done(struct comparison *comparison);

/*
 * The new side minus the base, scaled as in the comparison. The base's samples have the label
 * pprof::base, by which `go tool pprof` knows what to take shares of.
 */
int comparison_profile(const struct comparison *comparison, const struct runs sides[SIDE_COUNT],
                       struct profile **ret, struct error *err);
