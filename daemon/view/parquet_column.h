/* One Parquet column of a row group: a dictionary page and a data page, compressed with zstd. */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"

/* Parquet's own numbers. */
enum parquet_physical {
	PARQUET_PHYSICAL_BOOLEAN = 0,
	PARQUET_PHYSICAL_INT64 = 2,
	PARQUET_PHYSICAL_BYTE_ARRAY = 6,
};

/* Set `physical` and `repeats`, and leave the rest zero. A failed allocation is sticky. */
struct parquet_column {
	enum parquet_physical physical;
	bool repeats; /* any number of values in a row; otherwise exactly one */

	struct intern dictionary;
	ARRAY(uint32_t) values;   /* positions in the dictionary; of booleans, 0 or 1 */
	ARRAY(uint32_t) row_ends; /* in `values` */
	bool failed;
};

/* Empties the column, which can then be filled again. */
void parquet_column_done(struct parquet_column *column);

void parquet_add_boolean(struct parquet_column *column, bool value);
void parquet_add_number(struct parquet_column *column, uint64_t number);
void parquet_add_text(struct parquet_column *column, const char *text);
void parquet_column_end_row(struct parquet_column *column);

/* Where a column's pages went. Offsets are those in the buffer. */
struct parquet_chunk {
	size_t start, data_start; /* they differ if there is a dictionary */
	size_t size, expanded_size;
	size_t entry_count; /* values, and rows that have none */
};

/* Failure is sticky in `out`. */
struct parquet_chunk parquet_column_write(const struct parquet_column *column, struct buffer *out);

enum parquet_encoding {
	PARQUET_PLAIN = 0,
	PARQUET_RLE = 3,
	PARQUET_RLE_DICTIONARY = 8,
};
