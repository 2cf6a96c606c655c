/*
 * What a store holds. Each part is what to put into one of the database's cells, and then that cell's
 * number, in a byte. Blocks are compressed on the way in, or their checksums would keep the decoders from
 * seeing them.
 */
#include <fcntl.h>
#include <limits.h>
#include <sqlite3.h>

#include "base/array.h"
#include "base/file.h"
#include "fuzz.h"
#include "sample_store.h"
#include "store/block.h"
#include "store/database.h"
#include "store/directory.h"

struct cell {
	sqlite3_stmt *update;
	sqlite3_value *original;
	struct buffer plain;
	bool is_block;
};

static const char *directory;
static sqlite3 *db;
static struct block_codec codec;
static ARRAY(struct cell) cells;

static sqlite3_stmt *compile(char *sql)
{
	sqlite3_stmt *statement;

	require(sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK);
	sqlite3_free(sql);
	return statement;
}

static void add_cell(const char *table, sqlite3_stmt *row, int column)
{
	struct cell cell = {
		compile(sqlite3_mprintf("UPDATE %s SET %s = ? WHERE rowid = %lld", table,
		                        sqlite3_column_name(row, column), sqlite3_column_int64(row, 0))),
		sqlite3_value_dup(sqlite3_column_value(row, column)),
	};
	int64_t number = sqlite3_column_int64(row, column);
	struct cursor bytes = sqlite3_value_type(cell.original) == SQLITE_INTEGER
	                              ? cursor_over(&number, sizeof(number))
	                              : statement_bytes(row, column);

	cell.is_block = block_decompress(&codec, bytes, &cell.plain) == 0;
	if (!cell.is_block)
		buffer_append(&cell.plain, bytes.next, bytes.left);
	require(array_push(&cells, cell) == 0);
}

static void prepare(void)
{
	static const struct {
		const char *name, *columns;
	} tables[] = {
		{ "dictionaries", "strings, frames" },
		{ "series", "type, labels, layout" },
		{ "profiles", "series, pid, time_ns, duration_ns, period, totals, body" },
		{ "rollups", "series, period, timeline, body" },
		{ "segments",
		  "first_sequence, last_sequence, first_start_ns, last_start_ns, end_ns, rollup_state" },
	};
	char path[PATH_MAX];

	directory = sample_store_create();
	snprintf(path, sizeof(path), "%s/" STORE_DATABASE_NAME, directory);
	require(sqlite3_open(path, &db) == SQLITE_OK);
	require(sqlite3_exec(db, "PRAGMA synchronous = OFF", NULL, NULL, NULL) == SQLITE_OK);
	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		sqlite3_stmt *rows = compile(sqlite3_mprintf("SELECT rowid, %s FROM %s LIMIT 2",
		                                             tables[i].columns, tables[i].name));
		size_t before = cells.count;

		while (sqlite3_step(rows) == SQLITE_ROW)
			for (int column = 1; column < sqlite3_column_count(rows); column++)
				add_cell(tables[i].name, rows, column);
		sqlite3_finalize(rows);
		require(cells.count > before);
	}
}

static void write_seeds(void)
{
	for (size_t i = 0; i < cells.count; i++) {
		char name[32];

		snprintf(name, sizeof(name), "cell-%zu", i);
		scoped(close) int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
		require(write_all(fd, cells.items[i].plain.bytes, cells.items[i].plain.size) == 0 &&
		        write_all(fd, &(uint8_t){ i }, 1) == 0);
	}
}

/* It may fail on a constraint. */
static void execute(sqlite3_stmt *update)
{
	sqlite3_step(update);
	sqlite3_reset(update);
}

static struct cell *change_cell(struct cursor part)
{
	struct cell *cell = &cells.items[part.left ? part.next[--part.left] % cells.count : 0];
	scoped_value(buffer_done) struct buffer plain = { 0 }, packed = { 0 };
	const struct buffer *stored = cell->is_block ? &packed : &plain;

	buffer_append(&plain, part.next, part.left);
	require(!cell->is_block || block_compress(&codec, &plain, &packed) == 0);
	if (sqlite3_value_type(cell->original) == SQLITE_INTEGER)
		sqlite3_bind_int64(cell->update, 1, (int64_t)cursor_u64(&part));
	else
		sqlite3_bind_blob(cell->update, 1, buffer_text(stored), (int)stored->size, SQLITE_TRANSIENT);
	execute(cell->update);
	return cell;
}

static void query_all(void)
{
	static const char *const requests[] = {
		"/api/v1/profiles/1",
		"/api/v1/profiles/2?format=json",
		"/api/v1/profiles?match=thread!%3Dmain",
		"/api/v1/aggregate?keep=thread",
		"/api/v1/aggregate?type=heap&keep=bytes",
		"/api/v1/totals?by=service_name&step=10s",
		"/api/v1/labels",
		"/api/v1/status",
	};
	scoped(store_reader_close) struct store_reader *reader = NULL;

	if (!succeeds(store_reader_open(directory, &reader, &err)))
		return;
	for (size_t i = 0; i < COUNT_OF(requests); i++)
		sample_store_request(reader, requests[i]);
}

static void run(const struct input *input)
{
	struct cell *changed[MAX_PARTS];

	for (size_t i = 0; i < input->count; i++)
		changed[i] = change_cell(input->parts[i]);
	query_all();
	for (size_t i = input->count; i-- > 0;) {
		sqlite3_bind_value(changed[i]->update, 1, changed[i]->original);
		execute(changed[i]->update);
	}
}

const struct fuzz_target store_target = { "store", run, prepare, write_seeds };
