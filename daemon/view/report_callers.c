/* Views of chosen functions: how they are chosen, and their callers and callees. */
#include "base/arith.h"
#include "view/group_json.h"
#include "view/report_views.h"

enum {
	USUAL_SUBJECTS = 3,
	USUAL_NEIGHBOURS = 15,
};

int report_begin_subjects(const struct report *report, struct groups *groups, struct ranking *subjects,
                          size_t *ret_hidden, struct error *err)
{
	if (ranking_add(subjects, groups, report->profile, &report->measure) < 0)
		return error_no_memory(err);
	ranking_sort(subjects, groups, ORDER_TOTAL);

	int r = ranking_keep_named(subjects, groups, report->options->subject, err);
	if (r < 0)
		return r;
	*ret_hidden = subjects->count - min(subjects->count, report_limit(report, USUAL_SUBJECTS));
	subjects->count -= *ret_hidden;
	if (report->json)
		jw_begin_array(jw_key(report->json, "matches"));
	return 0;
}

int report_check_subject(const struct report *report, struct error *err)
{
	scoped_value(groups_done) struct groups groups = { 0 };
	scoped_value(ranking_done) struct ranking subjects = { 0 };

	if (report->options->view == VIEW_CALLERS)
		groups.grouping = report->options->grouping;
	if (ranking_add(&subjects, &groups, report->profile, &report->measure) < 0)
		return error_no_memory(err);
	return ranking_keep_named(&subjects, &groups, report->options->subject, err);
}

static void print_share(const struct report *report, const char *title, struct tally tally)
{
	struct share share = tally_share(tally, report->whole);
	char margin[32] = "";

	if (share.margin >= 0)
		snprintf(margin, sizeof(margin), " %s%.2f", terminal_plus_minus(&report->terminal),
		         100 * share.margin);
	fprintf(report->terminal.out, "%s %s (%.2f%%%s)", title,
	        quantity_text((double)tally.value, report->measure.unit).text, 100 * share.fraction, margin);
}

void report_begin_subject(const struct report *report, const struct group *group,
                          const struct ranking_row *row)
{
	if (report->json) {
		jw_begin_object(report->json);
		group_write_json(report->json, group);
		report_json_tally(report, "self", row->self);
		report_json_tally(report, "total", row->total);
		return;
	}
	terminal_line(&report->terminal, STYLE_BOLD, "%s%s%s", group->name, *group->object ? "  in " : "",
	              group->object);
	print_share(report, "Self", row->self);
	print_share(report, ", total", row->total);
	fputs("\n\n", report->terminal.out);
}

void report_end_subjects(const struct report *report, size_t hidden)
{
	if (report->json) {
		jw_end_array(report->json);
		jw_int(jw_key(report->json, "hiddenMatches"), (int64_t)hidden);
	} else if (hidden) {
		terminal_line(&report->terminal, STYLE_DIM,
		              "The pattern matches %zu more; --limit 0 shows all.", hidden);
	}
}

static int print_neighbours(const struct report *report, const struct groups *groups, struct ranking *ranking,
                            const char *key, const char *title, struct error *err)
{
	ranking_sort(ranking, groups, ORDER_TOTAL);
	if (report->json)
		jw_begin_object(jw_key(report->json, key));
	else if (!ranking->count)
		terminal_line(&report->terminal, STYLE_DIM, " No %s.", key);

	int r = report_rows(report, groups, ranking, report_limit(report, USUAL_NEIGHBOURS), title, err);
	if (report->json)
		jw_end_object(report->json);
	else
		fputc('\n', report->terminal.out);
	return r;
}

static int print_subject(const struct report *report, struct groups *groups, const struct ranking_row *row,
                         struct error *err)
{
	scoped_value(ranking_done) struct ranking callers = { 0 }, callees = { 0 };

	if (ranking_add_neighbours(&callers, &callees, row->group, groups, report->profile,
	                           &report->measure) < 0)
		return error_no_memory(err);
	report_begin_subject(report, groups_get(groups, row->group), row);

	int r = print_neighbours(report, groups, &callers, "callers", "Called by", err);
	if (r == 0)
		r = print_neighbours(report, groups, &callees, "callees", "Calls", err);
	if (report->json)
		jw_end_object(report->json);
	return r;
}

int report_callers(const struct report *report, struct error *err)
{
	scoped_value(groups_done) struct groups groups = { .grouping = report->options->grouping };
	scoped_value(ranking_done) struct ranking subjects = { 0 };
	size_t hidden;
	int r = report_begin_subjects(report, &groups, &subjects, &hidden, err);

	for (size_t i = 0; r == 0 && i < subjects.count; i++)
		r = print_subject(report, &groups, &subjects.items[i], err);
	if (r == 0)
		report_end_subjects(report, hidden);
	return r;
}
