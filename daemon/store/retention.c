#include "store/retention.h"

#include "store/memory.h"

struct usage {
	int64_t page_bytes, file_bytes, free_bytes;
};

static int measure(struct database *db, struct usage *ret, struct error *err)
{
	int64_t page_bytes = 0, pages = 0, free_pages = 0;
	int r = statement_run(db, database_query(db, "PRAGMA page_size"), &page_bytes, err);

	if (r < 0 || (r = statement_run(db, database_query(db, "PRAGMA page_count"), &pages, err)) < 0 ||
	    (r = statement_run(db, database_query(db, "PRAGMA freelist_count"), &free_pages, err)) < 0)
		return r;
	*ret = (struct usage){ page_bytes, pages * page_bytes, free_pages * page_bytes };
	return 0;
}

static int delete_rows(struct database *db, int64_t segment, int64_t *ret_profiles, struct error *err)
{
	sqlite3_stmt *profiles = database_query(
		db,
		"DELETE FROM profiles WHERE sequence BETWEEN (SELECT first_sequence FROM segments"
		" WHERE id = ?1) AND (SELECT last_sequence FROM segments WHERE id = ?1)",
		segment);
	int r = statement_run(db, profiles, NULL, err);

	*ret_profiles = sqlite3_changes(db->handle);
	if (r >= 0)
		r = statement_run(db,
		                  database_query(db, "DELETE FROM dictionaries WHERE segment = ?", segment),
		                  NULL, err);
	if (r >= 0)
		r = statement_run(db, database_query(db, "DELETE FROM rollups WHERE segment = ?", segment),
		                  NULL, err);
	if (r >= 0)
		r = statement_run(db, database_query(db, "DELETE FROM segments WHERE id = ?", segment), NULL,
		                  err);
	if (r < 0)
		return r;
	return database_script(
		db, "DELETE FROM series WHERE last_segment < (SELECT ifnull(min(id), 1 << 62) FROM segments)",
		err);
}

/* Removes the segment that the statement finds, if any. */
static int64_t remove_segment(struct database *db, sqlite3_stmt *find, int64_t *ret_segment,
                              struct error *err)
{
	int64_t profiles = 0;
	int r = statement_run(db, find, ret_segment, err);

	if (r <= 0 || (r = database_begin(db, err)) < 0)
		return r;
	r = database_finish(db, delete_rows(db, *ret_segment, &profiles, err), err);
	return r < 0 ? r : profiles;
}

/* Spares the newest `spared` segments. */
static int64_t remove_oldest(struct database *db, int spared, struct error *err)
{
	sqlite3_stmt *find = database_query(
		db, "SELECT id FROM segments WHERE (SELECT count(*) FROM segments) > ? ORDER BY id LIMIT 1",
		spared);

	return remove_segment(db, find, &(int64_t){ 0 }, err);
}

int64_t retention_by_age(struct database *db, int64_t cutoff_ns, int64_t *ret_segment, struct error *err)
{
	return remove_segment(
		db, database_query(db, "SELECT id FROM segments WHERE end_ns < ? LIMIT 1", cutoff_ns),
		ret_segment, err);
}

int64_t retention_by_size(struct database *db, uint64_t max_bytes, struct error *err)
{
	struct usage usage;
	int64_t r = measure(db, &usage, err);

	if (r < 0 || (uint64_t)usage.file_bytes <= max_bytes)
		return r;
	if ((uint64_t)(usage.file_bytes - usage.free_bytes) > max_bytes &&
	    (r = remove_oldest(db, 1, err)) != 0)
		return r;

	/* Only the excess goes back to the file system: moving pages costs, and the rest is soon reused. */
	char vacuum[64];
	snprintf(vacuum, sizeof(vacuum), "PRAGMA incremental_vacuum(%d)",
	         (int)min((usage.file_bytes - max_bytes) / usage.page_bytes + 1, (uint64_t)INT32_MAX));
	return database_script(db, vacuum, err);
}

int64_t retention_make_room(struct database *db, uint64_t wanted_bytes, struct error *err)
{
	struct usage usage;
	int r = measure(db, &usage, err);

	return r < 0 || (uint64_t)usage.free_bytes >= wanted_bytes ? r : remove_oldest(db, 0, err);
}

int retention_reserve(struct database *db, uint64_t bytes, struct error *err)
{
	struct usage usage;
	sqlite3_file *file = NULL;
	int r = measure(db, &usage, err);

	if (r < 0 || store_is_in_memory(db->dir))
		return r;

	/* SQLite acts on the hint only if there is a chunk size. */
	sqlite3_int64 size = usage.file_bytes + bytes, most_pages = INT32_MAX;
	sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_CHUNK_SIZE, &(int){ usage.page_bytes });
	if (sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_SIZE_HINT, &size) != SQLITE_OK &&
	    sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_FILE_POINTER, &file) == SQLITE_OK &&
	    file->pMethods->xFileSize(file, &size) == SQLITE_OK)
		most_pages = max(size / usage.page_bytes, 1);

	char limit[64];
	snprintf(limit, sizeof(limit), "PRAGMA max_page_count = %lld", most_pages);
	return database_script(db, limit, err);
}
