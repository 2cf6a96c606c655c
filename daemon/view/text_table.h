/* Aligned columns that fit the terminal. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "view/groups.h"
#include "view/measure.h"
#include "view/terminal.h"

enum column_kind {
	COLUMN_NUMBER,   /* at the right; all others are at the left */
	COLUMN_MARGIN,   /* close to the number before it */
	COLUMN_NAME,     /* shortened if the terminal is narrow */
	COLUMN_TEXT,     /* always whole */
	COLUMN_CHART,    /* left out if the terminal is narrow */
	COLUMN_OPTIONAL, /* likewise, and if it is the same in every row */
};

enum {
	TABLE_MAX_COLUMNS = 12
};

struct table_cell {
	size_t offset;
	enum style style;
};

/*
 * Set `terminal`, add the columns, then the cells row by row. A column whose cells are all empty is
 * left out. A failed allocation is sticky.
 */
struct text_table {
	const struct terminal *terminal;
	size_t selected; /* the row to highlight, counted from 1 */
	size_t margin;   /* extra columns at the left, as room for its mark */
	bool cuts_ends;  /* long texts lose their end rather than their middle */

	enum column_kind kinds[TABLE_MAX_COLUMNS];
	size_t column_count;
	ARRAY(struct table_cell) cells; /* the first row holds the titles */
	struct buffer text;
};

void text_table_done(struct text_table *table);

void text_table_column(struct text_table *table, enum column_kind kind, const char *title);
void text_table_cell(struct text_table *table, enum style style, const char *format, ...) PRINTF_LIKE(3);
void text_table_skip(struct text_table *table, size_t cells);

/* Three columns, and their cells: a value, its share of the whole and that share's sampling error. */
void text_table_tally_columns(struct text_table *table, const char *title);
void text_table_tally(struct text_table *table, struct tally part, struct tally whole, const char *unit);

/* Two columns, and their cells: a group's name and its object. */
void text_table_group_columns(struct text_table *table, struct grouping grouping, const char *title);
void text_table_group(struct text_table *table, const char *indent, const struct group *group);

/* Returns 0 or -ENOMEM. */
int text_table_print(const struct text_table *table);
