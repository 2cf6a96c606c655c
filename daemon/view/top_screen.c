#include "view/top_screen.h"

#include <inttypes.h>

#include "base/arith.h"
#include "view/text_table.h"

/* The heading, two blank lines, two rows of titles, the functions' caption and the keys. */
enum {
	FIXED_LINES = 7
};

struct pane_view {
	struct text_table table;
	size_t first, end; /* the rows that fit */
};

static void pane_view_done(struct pane_view *view)
{
	text_table_done(&view->table);
}

/* Scrolls just far enough to show the cursor. */
static struct pane_view open_pane(const struct top *top, const struct top_screen *screen, enum top_pane pane,
                                  size_t rows)
{
	size_t cursor = top->cursors[pane].row, first = cursor >= rows ? cursor + 1 - rows : 0;
	bool active = screen->interactive && top->pane == pane;

	return (struct pane_view){
		.table = { .terminal = &screen->terminal,
		           .selected = active ? cursor - first + 1 : 0,
		           .margin = 1 },
		.first = first,
		.end = min(first + rows, top->lists[pane].ranking.count),
	};
}

static void blank_lines(const struct top_screen *screen, size_t count)
{
	while (screen->interactive && count--)
		fputc('\n', screen->terminal.out);
}

static int close_pane(const struct top_screen *screen, const struct pane_view *view, size_t rows,
                      const char *if_empty)
{
	int r = text_table_print(&view->table);

	if (view->end == view->first)
		terminal_line(&screen->terminal, STYLE_DIM, " %s", if_empty);
	blank_lines(screen, rows - (view->end - view->first));
	return r;
}

static double cores(const struct top *top, struct tally tally)
{
	return top->window->duration_ns > 0 ? (double)tally.value / (double)top->window->duration_ns : 0;
}

static void draw_heading(const struct top *top, const struct top_screen *screen)
{
	const struct top_list *processes = &top->lists[PANE_PROCESSES];
	scoped_value(buffer_done) struct buffer line = { 0 };

	if (measure_is_cpu_time(top->measure.name, top->measure.unit))
		buffer_printf(&line, "%.2f cores", cores(top, processes->whole));
	else
		buffer_printf(&line, "%s %s",
		              quantity_text((double)processes->whole.value, top->measure.unit).text,
		              top->measure.name);
	buffer_printf(&line, " over the last %.0fs, %zu process%s", (double)top->window->duration_ns / 1e9,
	              processes->ranking.count, processes->ranking.count == 1 ? "" : "es");
	if (top->measure.sampling)
		buffer_printf(&line, ", %s samples",
		              quantity_text(processes->whole.observations, "count").text);
	if (screen->dropped_samples)
		buffer_printf(&line, ", %" PRIu64 " dropped", screen->dropped_samples);
	terminal_line(&screen->terminal, STYLE_BOLD, "everprof top: %s%s", top->paused ? "PAUSED, " : "",
	              buffer_text(&line));
	fputc('\n', screen->terminal.out);
}

static int draw_processes(const struct top *top, const struct top_screen *screen, size_t rows)
{
	scoped_value(pane_view_done) struct pane_view view = open_pane(top, screen, PANE_PROCESSES, rows);
	const struct top_list *list = &top->lists[PANE_PROCESSES];

	text_table_column(&view.table, COLUMN_NUMBER, "Cores");
	text_table_tally_columns(&view.table, "Total");
	text_table_column(&view.table, COLUMN_NUMBER, "PID");
	text_table_column(&view.table, COLUMN_NAME, "Process");
	for (size_t i = view.first; i < view.end; i++) {
		const struct ranking_row *row = &list->ranking.items[i];
		const char *pid = groups_get(&list->groups, row->group)->name;

		if (measure_is_cpu_time(top->measure.name, top->measure.unit))
			text_table_cell(&view.table, STYLE_PLAIN, "%.2f", cores(top, row->total));
		else
			text_table_skip(&view.table, 1);
		text_table_tally(&view.table, row->total, list->whole, top->measure.unit);
		text_table_cell(&view.table, STYLE_PLAIN, "%s", pid);
		text_table_cell(&view.table, STYLE_PLAIN, "%s", top_process_name(top, pid));
	}
	return close_pane(screen, &view, rows, "Nothing in the scope has been sampled.");
}

static void draw_caption(const struct top *top, const struct top_screen *screen, const struct pane_view *view)
{
	const struct terminal *terminal = &screen->terminal;
	size_t count = top->lists[PANE_FUNCTIONS].ranking.count;
	scoped_value(buffer_done) struct buffer line = { 0 };

	buffer_append_text(&line, top->chain.count ? "Callers of " : "Functions");
	for (size_t i = 0; i < top->chain.count; i++)
		buffer_printf(&line, "%s%s", i ? " < " : "", top->chain.items[i]);
	if (top->pid)
		buffer_printf(&line, " in %s (%s)", top_process_name(top, top->pid), top->pid);
	if (!top->chain.count)
		buffer_printf(&line, ", by %s", top->order == ORDER_SELF ? "self" : "total");
	if (!top->chain.count && top->lists[PANE_FUNCTIONS].groups.grouping.by_waiter)
		buffer_append_text(&line, ", without the system's own");
	if (view->end - view->first < count)
		buffer_printf(&line, ": %zu to %zu of %zu", view->first + 1, view->end, count);
	fputc('\n', terminal->out);
	terminal_set_style(terminal, STYLE_BOLD);
	terminal_write(terminal, buffer_text(&line), terminal->width ?: SIZE_MAX);
	terminal_line(terminal, STYLE_PLAIN, "%s", "");
}

static int draw_functions(const struct top *top, const struct top_screen *screen, size_t rows)
{
	scoped_value(pane_view_done) struct pane_view view = open_pane(top, screen, PANE_FUNCTIONS, rows);
	const struct top_list *list = &top->lists[PANE_FUNCTIONS];

	draw_caption(top, screen, &view);
	if (!top->chain.count)
		text_table_tally_columns(&view.table, "Self");
	text_table_tally_columns(&view.table, "Total");
	text_table_group_columns(&view.table, list->groups.grouping,
	                         top->chain.count ? "Called by" : "Function");
	for (size_t i = view.first; i < view.end; i++) {
		const struct ranking_row *row = &list->ranking.items[i];

		if (!top->chain.count)
			text_table_tally(&view.table, row->self, list->whole, top->measure.unit);
		text_table_tally(&view.table, row->total, list->whole, top->measure.unit);
		text_table_group(&view.table, "", groups_get(&list->groups, row->group));
	}
	return close_pane(screen, &view, rows, top->chain.count ? "No callers." : "No samples.");
}

static void draw_keys(const struct top *top, const struct top_screen *screen)
{
	bool on_functions = top->pane == PANE_FUNCTIONS;

	terminal_line(&screen->terminal, STYLE_DIM, "Enter %s  Esc back  Tab %s  s sort  Space %s  q quit",
	              on_functions ? "callers" : "its functions", on_functions ? "processes" : "functions",
	              top->paused ? "resume" : "pause");
}

int top_draw(const struct top *top, const struct top_screen *screen)
{
	size_t rows = max(screen->height, (size_t)FIXED_LINES + 2) - FIXED_LINES;
	size_t process_rows = max(rows / 4, (size_t)1);

	if (!top->window) {
		terminal_line(&screen->terminal, STYLE_BOLD, "everprof top: sampling...");
		return 0;
	}
	draw_heading(top, screen);

	int r = draw_processes(top, screen, process_rows) ?: draw_functions(top, screen, rows - process_rows);
	if (screen->interactive)
		draw_keys(top, screen);
	return r;
}
