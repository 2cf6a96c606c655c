#include <math.h>

#include "base/arith.h"
#include "view/diff.h"
#include "view/text_table.h"

enum {
	USUAL_ROWS = 20,
	USUAL_REGRESSIONS = 10,
};

struct page {
	const struct diff_view *view;
	const struct comparison *comparison;
	struct terminal terminal;
};

static struct quantity amount(const struct page *page, double value)
{
	return quantity_text(value, page->comparison->measure.unit);
}

static void print_side(const struct page *page, enum side side)
{
	const struct comparison *comparison = page->comparison;
	scoped_value(buffer_done) struct buffer facts = { 0 };
	size_t count = comparison->run_counts[side];

	buffer_printf(&facts, "%s: %s", comparison->measure.name,
	              amount(page, comparison->wholes[side]).text);
	if (comparison->durations_ns[side] > 0)
		buffer_printf(&facts, " in %s",
		              quantity_text(comparison->durations_ns[side], "nanoseconds").text);
	if (count > 1)
		buffer_printf(&facts,
		              comparison->options.runs_are_parts ? ", in %zu parts"
		                                                 : ", the mean of %zu runs",
		              count);
	terminal_line(&page->terminal, STYLE_BOLD, "%-8s%s", side == SIDE_BASE ? "Before" : "After",
	              page->view->titles[side]);
	terminal_line(&page->terminal, STYLE_PLAIN, "%-8s%s", "", buffer_text(&facts));
}

static void print_method(const struct page *page)
{
	const struct comparison *comparison = page->comparison;
	const struct terminal *terminal = &page->terminal;
	enum normalize normalize = comparison->options.normalize;

	if (normalize == NORMALIZE_NONE)
		terminal_line(terminal, STYLE_PLAIN,
		              "Scale   none; --normalize duration or total evens out unequal runs");
	else
		terminal_line(terminal, STYLE_PLAIN,
		              "Scale   After is multiplied by %.3g to match Before's %s (--normalize %s)",
		              comparison->scale, normalize_name(normalize), normalize_name(normalize));
	if (comparison->run_counts[SIDE_BASE] + comparison->run_counts[SIDE_NEW] > 2)
		terminal_line(terminal, STYLE_PLAIN, "Noise   from the spread between %s",
		              comparison->options.runs_are_parts ? "parts" : "runs");
	else
		terminal_line(terminal, STYLE_PLAIN,
		              "Noise   %s; real runs vary more, so give several a side",
		              comparison->measure.sampling ? "from sampling alone" : "unknown");
	if (comparison->options.grouping.by_waiter)
		terminal_line(terminal, STYLE_PLAIN,
		              "Rows    " BY_WAITER_NOTE "; --by function shows those too");
	fputc('\n', terminal->out);
}

static void add_columns(const struct page *page, struct text_table *table, const char *title)
{
	text_table_column(table, COLUMN_NUMBER, "Before");
	text_table_column(table, COLUMN_NUMBER, "After");
	text_table_column(table, COLUMN_NUMBER, "Change");
	text_table_column(table, COLUMN_NUMBER, "");
	text_table_column(table, COLUMN_MARGIN, "");
	text_table_column(table, COLUMN_TEXT, "Verdict");
	text_table_group_columns(table, page->comparison->options.grouping, title);
}

static const char *verdict(const struct page *page, const struct change *change)
{
	bool is_time = unit_nanoseconds(page->comparison->measure.unit) > 0;

	if (!change->real)
		return change->difference.value == 0 ? "same" : "noise";
	if (change->difference.value > 0)
		return is_time ? "slower" : "more";
	return is_time ? "faster" : "less";
}

static void add_change(const struct page *page, struct text_table *table, const struct change *change)
{
	double difference = change->difference.value, margin = estimate_margin(change->difference);
	enum style style = !change->real ? STYLE_PLAIN : difference > 0 ? STYLE_WORSE : STYLE_BETTER;

	text_table_cell(table, STYLE_PLAIN, "%s", amount(page, change->before).text);
	text_table_cell(table, STYLE_PLAIN, "%s", amount(page, change->after).text);
	text_table_cell(table, style, "%s%s", difference > 0 ? "+" : "", amount(page, difference).text);
	if (change->before != 0 && change->after != 0)
		text_table_cell(table, style, "%+.1f%%", 100 * change_relative(change));
	else
		text_table_cell(table, style, "%s",
		                difference == 0      ? ""
		                : change->after != 0 ? "new"
		                                     : "gone");
	if (change->before != 0 && change->after != 0 && margin > 0)
		text_table_cell(table, STYLE_DIM, "%s%.1f", terminal_plus_minus(&page->terminal),
		                100 * margin / fabs(change->before));
	else
		text_table_skip(table, 1);
	text_table_cell(table, change->real ? style : STYLE_DIM, "%s", verdict(page, change));
}

static void add_note(const struct page *page, struct text_table *table, const struct change *change,
                     const char *name)
{
	add_change(page, table, change);
	text_table_cell(table, STYLE_BOLD, "%s", name);
	text_table_skip(table, 1);
}

static const struct change *column_of(const struct change_row *row, enum ranking_order column)
{
	return column == ORDER_SELF ? &row->self : &row->total;
}

/* Ends a table that has its columns with the rows that have anything in `column`. */
static int print_rows(const struct page *page, struct text_table *table, const struct change_rows *rows,
                      enum ranking_order column)
{
	size_t room = page->view->limit ?: USUAL_ROWS, hidden = 0, hidden_real = 0;

	array_each(row, rows) {
		const struct change *change = column_of(row, column);

		if (change->before == 0 && change->after == 0)
			continue;
		if (!room) {
			hidden++;
			hidden_real += change->real;
			continue;
		}
		room--;
		add_change(page, table, change);
		text_table_group(table, "", groups_get(&page->comparison->groups, row->group));
	}

	int r = text_table_print(table);
	if (hidden)
		terminal_line(&page->terminal, STYLE_DIM,
		              " %zu smaller changes, %zu of them beyond noise; --limit 0 shows all.", hidden,
		              hidden_real);
	return r;
}

static int print_all(const struct page *page)
{
	const struct comparison_options *options = &page->comparison->options;
	scoped_value(text_table_done) struct text_table table = { .terminal = &page->terminal };
	bool has_calls = options->grouping.by != BY_LABEL;
	char title[80];

	snprintf(title, sizeof(title), "%s%s", grouping_title(options->grouping),
	         !has_calls                     ? ""
	         : options->order == ORDER_SELF ? " (self)"
	                                        : " (total)");
	add_columns(page, &table, title);
	add_note(page, &table, &page->comparison->total, "[all]");

	int r = print_rows(page, &table, &page->comparison->rows, options->order);
	terminal_line(&page->terminal, STYLE_DIM, " %s is a 95%% interval, in percent of Before.%s",
	              terminal_plus_minus(&page->terminal),
	              has_calls && options->order == ORDER_SELF ? " --sort total includes calls." : "");
	return r;
}

static int print_neighbours(const struct page *page, const struct change_rows *rows, const char *title)
{
	scoped_value(text_table_done) struct text_table table = { .terminal = &page->terminal };

	if (rows->count)
		fputc('\n', page->terminal.out);
	add_columns(page, &table, title);
	return print_rows(page, &table, rows, ORDER_TOTAL);
}

static int print_subject(const struct page *page)
{
	const struct comparison *comparison = page->comparison;
	scoped_value(text_table_done) struct text_table table = { .terminal = &page->terminal };

	add_columns(page, &table, groups_get(&comparison->groups, comparison->subject)->name);
	array_each(row, &comparison->rows) {
		if (row->group == comparison->subject) {
			add_note(page, &table, &row->total, "[total]");
			add_note(page, &table, &row->self, "[self]");
		}
	}

	int r = text_table_print(&table) ?: print_neighbours(page, &comparison->callers, "Called by")
	                                 ?: print_neighbours(page, &comparison->callees, "Calls");
	if (comparison->other_subjects)
		terminal_line(&page->terminal, STYLE_DIM,
		              "The pattern matches %zu smaller ones too; give a whole name to see one.",
		              comparison->other_subjects);
	return r;
}

/* Functions that grew themselves come before their callers. */
static int print_regressions(const struct page *page)
{
	const struct comparison *comparison = page->comparison;
	scoped_value(text_table_done) struct text_table table = { .terminal = &page->terminal };
	size_t limit = page->view->limit ?: USUAL_REGRESSIONS, shown = comparison->total.regressed;

	add_columns(page, &table, "Regression");
	if (comparison->total.regressed)
		add_note(page, &table, &comparison->total, "[all]");
	for (enum ranking_order column = ORDER_SELF; column <= ORDER_TOTAL; column++) {
		array_each(row, &comparison->rows) {
			if (shown == limit || !column_of(row, column)->regressed ||
			    (column == ORDER_TOTAL && row->self.regressed))
				continue;
			add_change(page, &table, column_of(row, column));
			text_table_group(&table, column == ORDER_SELF ? "self   " : "total  ",
			                 groups_get(&comparison->groups, row->group));
			shown++;
		}
	}

	int r = text_table_print(&table);
	if (shown < comparison->regression_count)
		terminal_line(&page->terminal, STYLE_DIM, " %zu more; --limit 0 shows all.",
		              comparison->regression_count - shown);
	return r;
}

static void print_doubts(const struct page *page)
{
	size_t count = page->comparison->total.exceeds;

	array_each(row, &page->comparison->rows)
		count += row->self.exceeds || row->total.exceeds;
	if (count)
		terminal_line(&page->terminal, STYLE_PLAIN,
		              "%zu %s up by that much, but within the noise; more or longer runs would tell.",
		              count, count == 1 ? "is" : "are");
}

static int print_gate(const struct page *page)
{
	const struct comparison_options *options = &page->comparison->options;
	size_t count = page->comparison->regression_count;

	fputc('\n', page->terminal.out);
	if (!count) {
		terminal_line(
			&page->terminal, STYLE_BETTER,
			"PASS: nothing with at least %g%% of the total is clearly up by more than %g%%.",
			100 * options->min_share, 100 * options->fail_above);
		print_doubts(page);
		return 0;
	}
	terminal_line(&page->terminal, STYLE_WORSE, "FAIL: %zu %s clearly up by more than %g%%.", count,
	              count == 1 ? "is" : "are", 100 * options->fail_above);
	return print_regressions(page);
}

int diff_print_text(FILE *out, const struct diff_view *view, struct error *err)
{
	struct page page = { view, view->comparison, terminal_of(out) };

	print_side(&page, SIDE_BASE);
	print_side(&page, SIDE_NEW);
	print_method(&page);

	int r = view->comparison->subject ? print_subject(&page) : print_all(&page);
	if (r == 0 && !isnan(view->comparison->options.fail_above))
		r = print_gate(&page);
	return r < 0 ? error_no_memory(err) : 0;
}
