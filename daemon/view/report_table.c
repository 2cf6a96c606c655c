/* The Self/Total table. */
#include "base/arith.h"
#include "view/group_json.h"
#include "view/report_views.h"

enum {
	USUAL_ROWS = 30
};

static void write_rows(const struct report *report, const struct groups *groups,
                       const struct ranking *ranking, size_t shown, bool with_self)
{
	jw_begin_array(jw_key(report->json, "rows"));
	for (size_t i = 0; i < shown; i++) {
		const struct ranking_row *row = &ranking->items[i];

		jw_begin_object(report->json);
		group_write_json(report->json, groups_get(groups, row->group));
		if (with_self)
			report_json_tally(report, "self", row->self);
		report_json_tally(report, "total", row->total);
		jw_end_object(report->json);
	}
	jw_end_array(report->json);
	jw_int(jw_key(report->json, "hiddenRows"), (int64_t)(ranking->count - shown));
}

static void announce_hidden(const struct report *report, const struct ranking *ranking, size_t shown)
{
	struct tally self = { 0 };
	char amount[96] = "";

	for (size_t i = shown; i < ranking->count; i++)
		tally_add(&self, ranking->items[i].self);
	if (self.value)
		snprintf(amount, sizeof(amount), " with %s of their own (%.1f%%)",
		         quantity_text((double)self.value, report->measure.unit).text,
		         100 * tally_share(self, report->whole).fraction);
	if (shown < ranking->count)
		terminal_line(&report->terminal, STYLE_DIM, " %zu more%s; --limit 0 shows all.",
		              ranking->count - shown, amount);
}

int report_rows(const struct report *report, const struct groups *groups, const struct ranking *ranking,
                size_t limit, const char *title, struct error *err)
{
	scoped_value(text_table_done) struct text_table table = { .terminal = &report->terminal };
	size_t shown = min(limit, ranking->count);
	bool with_self = !title && groups->grouping.by != BY_LABEL;

	if (report->json) {
		write_rows(report, groups, ranking, shown, !title);
		return 0;
	}

	if (with_self)
		text_table_tally_columns(&table, report_self_title(report));
	text_table_tally_columns(&table, "Total");
	text_table_group_columns(&table, groups->grouping, title ?: grouping_title(groups->grouping));
	for (size_t i = 0; i < shown; i++) {
		const struct ranking_row *row = &ranking->items[i];

		if (with_self)
			text_table_tally(&table, row->self, report->whole, report->measure.unit);
		text_table_tally(&table, row->total, report->whole, report->measure.unit);
		text_table_group(&table, "", groups_get(groups, row->group));
	}
	if (text_table_print(&table) < 0)
		return error_no_memory(err);
	announce_hidden(report, ranking, shown);
	return 0;
}

int report_table(const struct report *report, struct error *err)
{
	scoped_value(groups_done) struct groups groups = { .grouping = report->options->grouping };
	scoped_value(ranking_done) struct ranking ranking = { 0 };

	if (ranking_add(&ranking, &groups, report->profile, &report->measure) < 0)
		return error_no_memory(err);
	ranking_sort(&ranking, &groups, report->options->order);

	/* The tree shows the functions that only lead to the counted ones. */
	if (report_is_of_calls(report) && !report->json && report->options->order == ORDER_SELF)
		while (ranking.count && !ranking.items[ranking.count - 1].self.value)
			ranking.count--;

	int r = report_rows(report, &groups, &ranking, report_limit(report, USUAL_ROWS), NULL, err);
	bool explains = r == 0 && !report->json && ranking.count && groups.grouping.by != BY_LABEL;
	if (explains && report_is_of_calls(report))
		terminal_line(&report->terminal, STYLE_DIM,
		              " Calls are of the %s itself; Total includes the counted calls below it.",
		              grouping_name(groups.grouping));
	else if (explains)
		terminal_line(&report->terminal, STYLE_DIM,
		              " Self is in the %s itself; Total includes its calls.%s%s%s",
		              grouping_name(groups.grouping), report->measure.sampling ? " " : "",
		              report->measure.sampling ? terminal_plus_minus(&report->terminal) : "",
		              report->measure.sampling ? " is sampling error (95%)." : "");
	return r;
}
