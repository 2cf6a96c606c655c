/* One connection to the store's SQLite database. docs/store.md describes the format. */
#pragma once

#include <sqlite3.h>

#include "base/arith.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/map.h"
#include "base/scope.h"

enum {
	STORE_APPLICATION_ID = 0x45565046, /* "EVPF" */
	STORE_FORMAT = 1,
};

#define STORE_MAX_SEQUENCE (INT64_MAX >> 11)

enum rollup_state {
	ROLLUP_PENDING = 0,
	ROLLUP_BUILT = 1,
	ROLLUP_ABANDONED = 2,
};

enum database_access {
	DATABASE_READ,
	DATABASE_UPDATE,
	DATABASE_CREATE, /* only with the directory's lock */
};

/* All zeros is a closed database. */
struct database {
	sqlite3 *handle;
	char *dir;
	struct map statements;  /* by the address of their text */
	sqlite3_stmt *rollback; /* among those */
	bool was_in_use;        /* as a store, whatever its file holds now */
};

int database_open(struct database *db, const char *dir, enum database_access access, struct error *err);
void database_close(struct database *db);

/* Describes SQLite's last error. -EBADMSG is damage, and -ENOSPC a full disk. */
int database_error(struct database *db, struct error *err);

/* Returns -EBADMSG. */
int database_damaged(struct database *db, const char *cause, struct error *err);

/* Runs statements that have no parameters. */
int database_script(struct database *db, const char *sql, struct error *err);

/* Whether the file is no longer where it was opened, as after it has been set aside. */
bool database_has_moved(struct database *db);

/* Reads the whole file, and returns -EBADMSG unless its structure is sound. */
int database_check_pages(struct database *db, struct error *err);

/* Of the newest profile that was ever stored. */
int database_last_sequence(struct database *db, int64_t *ret, struct error *err);

/* Starts a transaction that writes. */
int database_begin(struct database *db, struct error *err);

/* Commits if `result` is not negative, else rolls back. Returns `result` or the commit's error. */
int database_finish(struct database *db, int result, struct error *err);

/*
 * Prepares a string literal, once, and binds numbers to its first parameters. A failure yields NULL,
 * which SQLite's bind functions accept and statement_step() reports.
 */
#define database_query(db, sql, ...)                                                                         \
	database_prepare((db), "" sql, (const int64_t[]){ 0, ##__VA_ARGS__ } + 1,                            \
	                 COUNT_OF(((const int64_t[]){ 0, ##__VA_ARGS__ })) - 1)
sqlite3_stmt *database_prepare(struct database *db, const char *sql, const int64_t *numbers, size_t count);

/* `scoped(sqlite3_reset) sqlite3_stmt *rows = database_query(...);` */
DEFINE_SCOPED(sqlite3_stmt *, sqlite3_reset)

/* Returns 1 for a row, 0 at the end, or an error. */
int statement_step(struct database *db, sqlite3_stmt *statement, struct error *err);

/* Runs a statement to its end. Returns whether it gave a row, whose first column goes to `ret`. */
int statement_run(struct database *db, sqlite3_stmt *statement, int64_t *ret, struct error *err);

/* The bytes must outlive the statement's run. */
static inline void statement_bind_bytes(sqlite3_stmt *statement, int parameter, const void *bytes,
                                        size_t size)
{
	sqlite3_bind_blob64(statement, parameter, bytes ?: "", size, SQLITE_STATIC);
}

static inline struct cursor statement_bytes(sqlite3_stmt *statement, int column)
{
	const void *bytes = sqlite3_column_blob(statement, column);

	return cursor_over(bytes, bytes ? sqlite3_column_bytes(statement, column) : 0);
}
