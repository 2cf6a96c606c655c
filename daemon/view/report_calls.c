/* Counts of calls are read as a tree, and a rare call matters as much as a frequent one. */
#include "base/text.h"
#include "view/report_views.h"

enum {
	MOST_STACKS_SHOWN_WHOLE = 100,
	TREE_ROWS = 200,
	SUMMARY_TREE_ROWS = 30,
};

bool report_is_of_calls(const struct report *report)
{
	return text_equal(report->measure.name, "calls");
}

const char *report_self_title(const struct report *report)
{
	return report_is_of_calls(report) ? "Calls" : "Self";
}

static int print_tree(struct report report, size_t rows, struct error *err)
{
	struct report_options options = *report.options;

	if (profile_sample_count(report.profile) <= MOST_STACKS_SHOWN_WHOLE)
		options.min_share = 0;
	options.limit = rows;
	report.options = &options;
	fputc('\n', report.terminal.out);
	return report_tree(&report, err);
}

int report_call_tree(const struct report *report, struct error *err)
{
	if (report->json || !report_is_of_calls(report) || report->options->grouping.by != BY_FUNCTION)
		return 0;
	return print_tree(*report, report_limit(report, TREE_ROWS), err);
}

int report_print_call_summary(FILE *out, const struct profile *profile, size_t rows)
{
	struct report_options options = { .limit = rows, .min_share = 0.02 };
	struct report report = { profile, &options, measure_of(profile, 0), .terminal = terminal_of(out) };

	report.whole = measure_total(&report.measure, profile);
	return report_table(&report, NULL) ?: print_tree(report, SUMMARY_TREE_ROWS, NULL);
}
