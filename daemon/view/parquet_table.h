/* A minimal Parquet writer: plain columns, maps and lists of structs, one level deep, without nulls. */
#pragma once

#include "view/parquet_column.h"

enum parquet_type {
	PARQUET_BOOLEAN,
	PARQUET_INT64,
	PARQUET_UINT64,
	PARQUET_TIME_US, /* since the epoch */
	PARQUET_TEXT,
};

/* A map's fields are named "key" and "value". */
struct parquet_nest {
	const char *name;
	bool is_map; /* otherwise a list of structs */
};

/* The fields of one nest stand together, and get the same number of values in each row. */
struct parquet_field {
	const char *name;
	enum parquet_type type;
	const struct parquet_nest *nest; /* NULL for a plain column */
};

enum {
	PARQUET_MAX_FIELDS = 32
};

/* Add each row's values to `columns`, in which field N is column N. Failure is sticky in `out`. */
struct parquet_table {
	const struct parquet_field *fields;
	size_t field_count;
	struct buffer *out;
	struct parquet_column columns[PARQUET_MAX_FIELDS];

	size_t start;         /* of the file in `out` */
	struct buffer groups; /* the finished row groups, as the footer lists them */
	size_t group_count, row_count;
};

void parquet_table_begin(struct parquet_table *table, const struct parquet_field *fields, size_t count,
                         struct buffer *out);
void parquet_table_end_row(struct parquet_table *table);
void parquet_table_finish(struct parquet_table *table);
void parquet_table_done(struct parquet_table *table);
