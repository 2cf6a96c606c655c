#include "view/text_table.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>

#include "base/arith.h"
#include "base/text.h"

enum {
	NARROWEST_NAME = 16,
	COMFORTABLE_NAME = 36,
	/* In a file, one long name pushes only its own row out of line. */
	WIDEST_PADDING = 60,
};

void text_table_done(struct text_table *table)
{
	array_done(&table->cells);
	buffer_done(&table->text);
}

void text_table_cell(struct text_table *table, enum style style, const char *format, ...)
{
	scoped(free) char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		text = NULL;
	if (!text || array_push(&table->cells, (struct table_cell){ table->text.size, style }) < 0)
		table->text.failed = true;
	else
		buffer_append(&table->text, text, length + 1);
}

void text_table_column(struct text_table *table, enum column_kind kind, const char *title)
{
	assert(table->column_count < TABLE_MAX_COLUMNS);
	table->kinds[table->column_count++] = kind;
	text_table_cell(table, STYLE_BOLD, "%s", title);
}

void text_table_skip(struct text_table *table, size_t cells)
{
	while (cells--)
		text_table_cell(table, STYLE_PLAIN, "%s", "");
}

void text_table_tally_columns(struct text_table *table, const char *title)
{
	text_table_column(table, COLUMN_NUMBER, title);
	text_table_column(table, COLUMN_NUMBER, "Share");
	text_table_column(table, COLUMN_MARGIN, "");
}

void text_table_tally(struct text_table *table, struct tally part, struct tally whole, const char *unit)
{
	struct share share = tally_share(part, whole);
	int decimals = fabs(share.fraction) < 0.00995 ? 2 : 1;

	if (!part.value) {
		text_table_cell(table, STYLE_DIM, "0");
		text_table_skip(table, 2);
		return;
	}
	text_table_cell(table, STYLE_PLAIN, "%s", quantity_text((double)part.value, unit).text);
	text_table_cell(table, STYLE_PLAIN, "%.*f%%", decimals, 100 * share.fraction);
	if (isnan(share.margin))
		text_table_skip(table, 1);
	else
		text_table_cell(table, STYLE_DIM, "%s%.*f", terminal_plus_minus(table->terminal),
		                share.margin < 0.0005 ? 2 : decimals, 100 * share.margin);
}

void text_table_group_columns(struct text_table *table, struct grouping grouping, const char *title)
{
	text_table_column(table, COLUMN_NAME, title);
	text_table_column(table, grouping.by == BY_LABEL ? COLUMN_TEXT : COLUMN_OPTIONAL,
	                  grouping.by == BY_LABEL ? "Name" : "Object");
}

void text_table_group(struct text_table *table, const char *indent, const struct group *group)
{
	bool in_kernel = group->kind == FRAME_KERNEL;
	const char *object = in_kernel ? "[kernel]" : group->object;

	text_table_cell(table, in_kernel ? STYLE_KERNEL : STYLE_PLAIN, "%s%s", indent, group->name);
	text_table_cell(table, STYLE_DIM, "%s", text_equal(group->object, group->name) ? "" : object);
}

static const char *cell_text(const struct text_table *table, size_t cell)
{
	return buffer_text(&table->text) + table->cells.items[cell].offset;
}

static size_t gap_before(const struct text_table *table, size_t column)
{
	if (column == 0)
		return 1 + table->margin;
	return table->kinds[column] == COLUMN_MARGIN ? 1 : 2;
}

static size_t row_width(const struct text_table *table, const size_t *widths)
{
	size_t width = 0;

	for (size_t column = 0; column < table->column_count; column++)
		width += widths[column] ? gap_before(table, column) + widths[column] : 0;
	return width;
}

/* Takes from the columns of one kind, down to `least`, until the row fits. */
static void shrink(const struct text_table *table, size_t *widths, enum column_kind kind, size_t least)
{
	for (size_t column = table->column_count; column--;) {
		size_t width = row_width(table, widths), room = table->terminal->width;

		if (table->kinds[column] == kind && width > room && widths[column] > least)
			widths[column] -= least ? min(width - room, widths[column] - least) : widths[column];
	}
}

static bool is_uniform(const struct text_table *table, size_t column)
{
	size_t first = table->column_count + column;

	for (size_t cell = first; cell < table->cells.count; cell += table->column_count)
		if (!text_equal(cell_text(table, cell), cell_text(table, first)))
			return false;
	return true;
}

static void measure_columns(const struct text_table *table, size_t *widths)
{
	size_t count = table->column_count;

	for (size_t cell = count; cell < table->cells.count; cell++)
		widths[cell % count] = max(widths[cell % count], terminal_text_width(cell_text(table, cell)));
	for (size_t column = 0; column < count; column++) {
		if (table->kinds[column] == COLUMN_OPTIONAL && is_uniform(table, column))
			widths[column] = 0;
		if (widths[column])
			widths[column] = max(widths[column], terminal_text_width(cell_text(table, column)));
		if (!table->terminal->width)
			widths[column] = min(widths[column], (size_t)WIDEST_PADDING);
	}
	if (table->terminal->width) {
		shrink(table, widths, COLUMN_OPTIONAL, 24);
		shrink(table, widths, COLUMN_NAME, COMFORTABLE_NAME);
		shrink(table, widths, COLUMN_OPTIONAL, 0);
		shrink(table, widths, COLUMN_CHART, 0);
		shrink(table, widths, COLUMN_NAME, NARROWEST_NAME);
	}
}

static void print_row(const struct text_table *table, size_t row, const size_t *widths)
{
	const struct terminal *terminal = table->terminal;
	bool selected = row && row == table->selected;
	size_t owed = 0; /* blanks are written only before text, so that no line ends in them */

	if (selected)
		terminal_set_style(terminal, STYLE_SELECTED);
	for (size_t column = 0; column < table->column_count; column++) {
		size_t cell = row * table->column_count + column, room = widths[column];
		const char *text = cell_text(table, cell);

		if (!room)
			continue;
		owed += gap_before(table, column);
		if (table->kinds[column] == COLUMN_NUMBER) {
			size_t width = min(terminal_text_width(text), room);

			owed += room - width;
			room = width;
		}
		if (*text) {
			terminal_pad(terminal, selected && column == 0 ? 0 : owed);
			if (selected && column == 0)
				fprintf(terminal->out, "%-*s", (int)owed, ">");
			if (!selected)
				terminal_set_style(terminal, table->cells.items[cell].style);
			owed = 0;
		}

		size_t most = terminal->width ? room : SIZE_MAX;
		size_t filled = table->cuts_ends ? terminal_write_start(terminal, text, most)
		                                 : terminal_write(terminal, text, most);
		owed += room - min(filled, room);
	}
	if (selected)
		terminal_pad(terminal, owed);
	terminal_set_style(terminal, STYLE_PLAIN);
	fputc('\n', terminal->out);
}

int text_table_print(const struct text_table *table)
{
	size_t widths[TABLE_MAX_COLUMNS] = { 0 };

	if (table->text.failed)
		return -ENOMEM;
	assert(table->column_count && table->cells.count % table->column_count == 0);
	if (table->cells.count == table->column_count)
		return 0;
	measure_columns(table, widths);
	for (size_t row = 0; row < table->cells.count / table->column_count; row++)
		print_row(table, row, widths);
	return 0;
}
