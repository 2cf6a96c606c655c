/* The field numbers here are those of parquet.thrift. */
#include "view/parquet_table.h"

#include <assert.h>
#include <endian.h>

#include "base/arith.h"
#include "view/thrift.h"

#define MAGIC "PAR1"

/* A row group ends when a column has this many values, which bounds the memory of writer and reader. */
enum {
	GROUP_VALUES = 500000
};

enum {
	CODEC_ZSTD = 6
};

enum repetition {
	REQUIRED = 0,
	REPEATED = 2,
};

enum annotation {
	AS_IT_IS = -1,
	AS_UTF8 = 0,
	AS_MAP = 1,
	AS_LIST = 3,
	AS_TIMESTAMP_MICROS = 10,
	AS_UINT_64 = 14,
};

static const struct {
	enum parquet_physical physical;
	enum annotation annotation;
} types[] = {
	[PARQUET_BOOLEAN] = { PARQUET_PHYSICAL_BOOLEAN, AS_IT_IS },
	[PARQUET_INT64] = { PARQUET_PHYSICAL_INT64, AS_IT_IS },
	[PARQUET_UINT64] = { PARQUET_PHYSICAL_INT64, AS_UINT_64 },
	[PARQUET_TIME_US] = { PARQUET_PHYSICAL_INT64, AS_TIMESTAMP_MICROS },
	[PARQUET_TEXT] = { PARQUET_PHYSICAL_BYTE_ARRAY, AS_UTF8 },
};

void parquet_table_begin(struct parquet_table *table, const struct parquet_field *fields, size_t count,
                         struct buffer *out)
{
	assert(count <= PARQUET_MAX_FIELDS);
	*table = (struct parquet_table){
		.fields = fields, .field_count = count, .out = out, .start = out->size
	};
	for (size_t i = 0; i < count; i++) {
		table->columns[i].physical = types[fields[i].type].physical;
		table->columns[i].repeats = fields[i].nest;
	}
	buffer_append_text(out, MAGIC);
}

void parquet_table_done(struct parquet_table *table)
{
	for (size_t i = 0; i < table->field_count; i++)
		parquet_column_done(&table->columns[i]);
	buffer_done(&table->groups);
}

static void put_path(struct thrift *thrift, unsigned number, const struct parquet_field *field)
{
	const struct parquet_nest *nest = field->nest;

	thrift_list(thrift, number, THRIFT_BINARY, !nest ? 1 : nest->is_map ? 3 : 4);
	if (nest) {
		thrift_text(thrift, THRIFT_BARE, nest->name);
		thrift_text(thrift, THRIFT_BARE, nest->is_map ? "key_value" : "list");
		if (!nest->is_map)
			thrift_text(thrift, THRIFT_BARE, "element");
	}
	thrift_text(thrift, THRIFT_BARE, field->name);
}

static void put_chunk(struct thrift *thrift, const struct parquet_field *field,
                      const struct parquet_chunk *chunk, size_t file_start)
{
	bool has_dictionary = chunk->data_start != chunk->start;

	thrift_begin(thrift, THRIFT_BARE); /* ColumnChunk */
	thrift_i64(thrift, 2, chunk->start - file_start);
	thrift_begin(thrift, 3); /* ColumnMetaData */
	thrift_i32(thrift, 1, types[field->type].physical);
	thrift_list(thrift, 2, THRIFT_I32, 2 + has_dictionary);
	thrift_i32(thrift, THRIFT_BARE, PARQUET_PLAIN);
	thrift_i32(thrift, THRIFT_BARE, PARQUET_RLE);
	if (has_dictionary)
		thrift_i32(thrift, THRIFT_BARE, PARQUET_RLE_DICTIONARY);
	put_path(thrift, 3, field);
	thrift_i32(thrift, 4, CODEC_ZSTD);
	thrift_i64(thrift, 5, chunk->entry_count);
	thrift_i64(thrift, 6, chunk->expanded_size);
	thrift_i64(thrift, 7, chunk->size);
	thrift_i64(thrift, 9, chunk->data_start - file_start);
	if (has_dictionary)
		thrift_i64(thrift, 11, chunk->start - file_start);
	thrift_end(thrift);
	thrift_end(thrift);
}

static void end_group(struct parquet_table *table)
{
	struct thrift group = { .out = &table->groups };
	size_t rows = table->columns[0].row_ends.count, expanded_size = 0;

	if (!rows)
		return;
	thrift_begin(&group, THRIFT_BARE); /* RowGroup */
	thrift_list(&group, 1, THRIFT_STRUCT, table->field_count);
	for (size_t i = 0; i < table->field_count; i++) {
		struct parquet_chunk chunk = parquet_column_write(&table->columns[i], table->out);

		put_chunk(&group, &table->fields[i], &chunk, table->start);
		expanded_size += chunk.expanded_size;
		parquet_column_done(&table->columns[i]);
	}
	thrift_i64(&group, 2, expanded_size);
	thrift_i64(&group, 3, rows);
	thrift_end(&group);
	table->group_count++;
	table->row_count += rows;
}

void parquet_table_end_row(struct parquet_table *table)
{
	bool is_full = false;

	for (size_t i = 0; i < table->field_count; i++) {
		parquet_column_end_row(&table->columns[i]);
		is_full |= table->columns[i].values.count >= GROUP_VALUES;
		table->out->failed |= table->columns[i].failed;
	}
	if (is_full)
		end_group(table);
}

static void put_parent(struct thrift *thrift, const char *name, enum repetition repetition, size_t children,
                       enum annotation annotation)
{
	thrift_begin(thrift, THRIFT_BARE); /* SchemaElement */
	thrift_i32(thrift, 3, repetition);
	thrift_text(thrift, 4, name);
	thrift_i32(thrift, 5, children);
	if (annotation != AS_IT_IS)
		thrift_i32(thrift, 6, annotation);
	thrift_end(thrift);
}

/* Without this newer annotation, readers leave out the time zone. */
static void put_utc_microseconds(struct thrift *thrift)
{
	thrift_begin(thrift, 10); /* LogicalType */
	thrift_begin(thrift, 8);  /* TimestampType */
	thrift_true(thrift, 1);   /* isAdjustedToUTC */
	thrift_begin(thrift, 2);  /* TimeUnit */
	thrift_begin(thrift, 2);  /* MicroSeconds */
	for (int level = 0; level < 4; level++)
		thrift_end(thrift);
}

static void put_leaf(struct thrift *thrift, const struct parquet_field *field)
{
	thrift_begin(thrift, THRIFT_BARE); /* SchemaElement */
	thrift_i32(thrift, 1, types[field->type].physical);
	thrift_i32(thrift, 3, REQUIRED);
	thrift_text(thrift, 4, field->name);
	if (types[field->type].annotation != AS_IT_IS)
		thrift_i32(thrift, 6, types[field->type].annotation);
	if (field->type == PARQUET_TIME_US)
		put_utc_microseconds(thrift);
	thrift_end(thrift);
}

static void put_nest(struct thrift *thrift, const struct parquet_nest *nest, size_t field_count)
{
	put_parent(thrift, nest->name, REQUIRED, 1, nest->is_map ? AS_MAP : AS_LIST);
	if (!nest->is_map)
		put_parent(thrift, "list", REPEATED, 1, AS_IT_IS);
	put_parent(thrift, nest->is_map ? "key_value" : "element", nest->is_map ? REPEATED : REQUIRED,
	           field_count, AS_IT_IS);
}

/* How many fields make up the top-level column that starts at `first`. */
static size_t span_at(const struct parquet_table *table, size_t first)
{
	const struct parquet_nest *nest = table->fields[first].nest;
	size_t count = 1;

	while (nest && first + count < table->field_count && table->fields[first + count].nest == nest)
		count++;
	return count;
}

/* The tree of fields, depth first. */
static void put_schema(struct thrift *thrift, unsigned number, const struct parquet_table *table)
{
	size_t top_level = 0, elements = 1 + table->field_count;

	for (size_t i = 0; i < table->field_count; i += span_at(table, i), top_level++)
		if (table->fields[i].nest)
			elements += table->fields[i].nest->is_map ? 2 : 3;
	thrift_list(thrift, number, THRIFT_STRUCT, elements);
	put_parent(thrift, "schema", REQUIRED, top_level, AS_IT_IS);
	for (size_t i = 0; i < table->field_count; i++) {
		const struct parquet_nest *nest = table->fields[i].nest;

		if (nest && (i == 0 || table->fields[i - 1].nest != nest))
			put_nest(thrift, nest, span_at(table, i));
		put_leaf(thrift, &table->fields[i]);
	}
}

void parquet_table_finish(struct parquet_table *table)
{
	struct buffer *out = table->out;
	struct thrift footer = { .out = out };

	end_group(table);

	size_t start = out->size;
	thrift_begin(&footer, THRIFT_BARE); /* FileMetaData */
	thrift_i32(&footer, 1, 1);          /* the version */
	put_schema(&footer, 2, table);
	thrift_i64(&footer, 3, table->row_count);
	thrift_list(&footer, 4, THRIFT_STRUCT, table->group_count);
	buffer_append(out, table->groups.bytes, table->groups.size);
	thrift_text(&footer, 6, "everprof");
	thrift_end(&footer);
	buffer_append(out, &(uint32_t){ htole32(out->size - start) }, sizeof(uint32_t));
	buffer_append_text(out, MAGIC);
	out->failed |= table->groups.failed;
}
