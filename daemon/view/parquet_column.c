#include "view/parquet_column.h"

#include <endian.h>
#include <string.h>
#include <zstd.h>

#include "base/arith.h"
#include "base/scope.h"
#include "view/thrift.h"

enum page_type {
	DATA_PAGE = 0,
	DICTIONARY_PAGE = 2,
};

void parquet_column_done(struct parquet_column *column)
{
	intern_done(&column->dictionary);
	array_done(&column->values);
	array_done(&column->row_ends);
	*column = (struct parquet_column){ .physical = column->physical, .repeats = column->repeats };
}

static void add_to_dictionary(struct parquet_column *column, const void *bytes, size_t size)
{
	uint32_t number = intern_add(&column->dictionary, bytes, size);

	column->failed |= !number || array_push(&column->values, number - 1) < 0;
}

void parquet_add_boolean(struct parquet_column *column, bool value)
{
	column->failed |= array_push(&column->values, value) < 0;
}

void parquet_add_number(struct parquet_column *column, uint64_t number)
{
	add_to_dictionary(column, &(uint64_t){ htole64(number) }, sizeof(number));
}

void parquet_add_text(struct parquet_column *column, const char *text)
{
	add_to_dictionary(column, text, strlen(text));
}

void parquet_column_end_row(struct parquet_column *column)
{
	column->failed |= array_push(&column->row_ends, column->values.count) < 0;
}

/* The lowest `size` bytes, little-endian. */
static void put_number(struct buffer *out, uint32_t number, size_t size)
{
	buffer_append(out, &(uint32_t){ htole32(number) }, size);
}

static void put_sized(struct buffer *out, const void *bytes, size_t size)
{
	put_number(out, size, sizeof(uint32_t));
	buffer_append(out, bytes, size);
}

static void put_run(struct buffer *out, uint32_t level, size_t length)
{
	if (!length)
		return;
	buffer_append_uleb128(out, length << 1);
	put_number(out, level, 1);
}

/*
 * An entry's repetition level is 0 if it starts a row. Its definition level is 0 if it only stands
 * for an empty row. Returns the number of entries.
 */
static size_t put_levels(const struct parquet_column *column, struct buffer *page)
{
	scoped_value(buffer_done) struct buffer repetition = { 0 }, definition = { 0 };
	size_t entry_count = 0, start = 0;

	array_each(end, &column->row_ends) {
		size_t entries = *end - start ?: 1;

		put_run(&repetition, 0, 1);
		put_run(&repetition, 1, entries - 1);
		put_run(&definition, *end > start, entries);
		entry_count += entries;
		start = *end;
	}
	put_sized(page, repetition.bytes, repetition.size);
	put_sized(page, definition.bytes, definition.size);
	page->failed |= repetition.failed || definition.failed;
	return entry_count;
}

static void put_booleans(const struct parquet_column *column, struct buffer *page)
{
	for (size_t first = 0; first < column->values.count; first += 8) {
		uint32_t bits = 0;

		for (size_t bit = 0; bit < 8 && first + bit < column->values.count; bit++)
			bits |= column->values.items[first + bit] << bit;
		put_number(page, bits, 1);
	}
}

/* One bit-packed run, in groups of 8. Whole bytes keep it simple, and let zstd find repeated stacks. */
static void put_positions(const struct parquet_column *column, struct buffer *page)
{
	size_t size = 1, padded = align_up(column->values.count, 8);

	while (size < sizeof(uint32_t) && intern_count(&column->dictionary) >> (8 * size))
		size++;
	put_number(page, 8 * size, 1);
	buffer_append_uleb128(page, (padded / 8) << 1 | 1);
	for (size_t i = 0; i < padded; i++)
		put_number(page, i < column->values.count ? column->values.items[i] : 0, size);
}

static void put_dictionary(const struct parquet_column *column, struct buffer *page)
{
	for (uint32_t number = 1; number <= intern_count(&column->dictionary); number++) {
		if (column->physical == PARQUET_PHYSICAL_BYTE_ARRAY)
			put_number(page, intern_size(&column->dictionary, number), sizeof(uint32_t));
		buffer_append(page, intern_bytes(&column->dictionary, number),
		              intern_size(&column->dictionary, number));
	}
}

/* Returns the size that the page and its header would have without compression. */
static size_t write_page(enum page_type type, enum parquet_encoding encoding, size_t count,
                         const struct buffer *page, struct buffer *out)
{
	struct thrift header = { .out = out };
	size_t room = ZSTD_compressBound(page->size), start = out->size;
	scoped(free) void *packed = page->failed || page->size > INT32_MAX / 2 ? NULL : malloc(room);
	size_t size = packed ? ZSTD_compress(packed, room, page->bytes, page->size, ZSTD_CLEVEL_DEFAULT) : 0;

	if (!packed || ZSTD_isError(size)) {
		out->failed = true;
		return 0;
	}
	thrift_begin(&header, THRIFT_BARE); /* PageHeader */
	thrift_i32(&header, 1, type);
	thrift_i32(&header, 2, page->size);
	thrift_i32(&header, 3, size);
	thrift_begin(&header, type == DATA_PAGE ? 5 : 7);
	thrift_i32(&header, 1, count);
	thrift_i32(&header, 2, encoding);
	if (type == DATA_PAGE) {
		thrift_i32(&header, 3, PARQUET_RLE); /* of the definition levels */
		thrift_i32(&header, 4, PARQUET_RLE); /* of the repetition levels */
	}
	thrift_end(&header);
	thrift_end(&header);

	size_t header_size = out->size - start;
	buffer_append(out, packed, size);
	return header_size + page->size;
}

struct parquet_chunk parquet_column_write(const struct parquet_column *column, struct buffer *out)
{
	scoped_value(buffer_done) struct buffer page = { 0 };
	struct parquet_chunk chunk = { .start = out->size };
	uint32_t distinct = intern_count(&column->dictionary);

	out->failed |= column->failed;
	if (distinct) {
		put_dictionary(column, &page);
		chunk.expanded_size = write_page(DICTIONARY_PAGE, PARQUET_PLAIN, distinct, &page, out);
		buffer_truncate(&page, 0);
	}
	chunk.data_start = out->size;
	chunk.entry_count = column->repeats ? put_levels(column, &page) : column->values.count;
	if (distinct)
		put_positions(column, &page);
	else
		put_booleans(column, &page); /* or there are no values */
	chunk.expanded_size += write_page(DATA_PAGE, distinct ? PARQUET_RLE_DICTIONARY : PARQUET_PLAIN,
	                                  chunk.entry_count, &page, out);
	chunk.size = out->size - chunk.start;
	return chunk;
}
