/* Steps that the store's tests share. Each fails the test if it goes wrong. */
#pragma once

#include <sqlite3.h>
#include <string.h>

#include "store/history.h"
#include "unit.h"

#define must(call)                                                                                           \
	do {                                                                                                 \
		struct error err = { "" };                                                                   \
		if ((call) < 0) {                                                                            \
			fail_msg("%s: %s", #call, err.message);                                              \
			abort();                                                                             \
		}                                                                                            \
	} while (0)

#define must_fail(call, code, words)                                                                         \
	do {                                                                                                 \
		struct error err = { "" };                                                                   \
		assert_int_equal((call), (code));                                                            \
		if (!strstr(err.message, (words)))                                                           \
			fail_msg("'%s' lacks '%s'", err.message, (words));                                   \
	} while (0)

static inline struct store_writer *open_writer(const char *dir, uint64_t max_bytes)
{
	struct store_writer *writer = NULL;

	must(store_writer_open(&(struct store_settings){ dir, max_bytes, FOREVER_NS }, &writer, &err));
	return writer;
}

static inline struct store_reader *open_reader(const char *dir)
{
	struct store_reader *reader = NULL;

	must(store_reader_open(dir, &reader, &err));
	return reader;
}

static inline void commit(struct store_writer *writer, struct profile_batch *batch)
{
	assert_int_equal(store_writer_submit(writer, batch), 0);
	store_writer_flush(writer);
}

/* Returns the first column of the last row. */
static inline int64_t run_sql(const char *path, const char *sql)
{
	sqlite3 *db = NULL;
	int64_t result = 0;

	assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
	while (*sql) {
		sqlite3_stmt *statement = NULL;

		assert_int_equal(sqlite3_prepare_v2(db, sql, -1, &statement, &sql), SQLITE_OK);
		while (statement && sqlite3_step(statement) == SQLITE_ROW)
			result = sqlite3_column_int64(statement, 0);
		assert_int_equal(sqlite3_finalize(statement), SQLITE_OK);
	}
	sqlite3_close(db);
	return result;
}

static inline void assert_profile_is(const struct profile *profile, const char *expected)
{
	scoped(free) char *text = profile_as_text(profile);

	assert_string_equal(text, expected);
}
