/* The options that report and diff share: what to count, and which part of it. */
#pragma once

#include "cli/options.h"
#include "view/filter.h"
#include "view/ranking.h"

struct view_settings {
	const char *by;
	const char *sample_type;
	const char *callers;
	struct frame_filter filter;
	bool no_kernel;
	enum ranking_order order;
	size_t limit; /* 0 if not given, SIZE_MAX for all */
};

void view_settings_done(struct view_settings *settings);

/* For a struct view_settings. */
extern const struct option view_options[];

/* A percentage, with or without its sign, as a fraction in a double. */
int option_percent(const char *value, void *field, struct error *err);

static inline struct grouping view_grouping(const struct view_settings *settings)
{
	return grouping_parse(settings->by ?: "function");
}

/* Whether the table of this profile is by waiter. An option that says what its rows are rules that out. */
static inline bool view_is_by_waiter(const struct view_settings *settings, const struct profile *profile)
{
	return !settings->by && !settings->callers && !settings->no_kernel && profile_is_of_waits(profile);
}

/* Fails, naming the labels that there are, if --by is a label that no sample has. */
int view_check_grouping(const struct view_settings *settings, const struct profile *profile,
                        struct error *err);

/*
 * Replaces *profile by what --no-kernel and the patterns leave of it, with --sample-type as its
 * default type. `ret_whole` gets that type's total from before the patterns.
 */
int view_narrow(const struct view_settings *settings, struct profile **profile, struct tally *ret_whole,
                struct error *err);
