#include "store/reader.h"

#include <inttypes.h>
#include <zlib.h>

#include "base/parse.h"
#include "base/text.h"
#include "store/scan.h"

int store_reader_open(const char *dir, struct store_reader **ret, struct error *err)
{
	scoped(store_reader_close) struct store_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return error_no_memory(err);

	struct database *db = &reader->db;
	int r = database_open(db, dir, DATABASE_READ, err);
	if (r < 0 || (r = statement_run(db, database_query(db, "SELECT identity FROM store"),
	                                &reader->identity, err)) < 0)
		return r;
	*ret = take(reader);
	return 0;
}

void store_reader_close(struct store_reader *reader)
{
	if (!reader)
		return;
	reader_forget_series(reader);
	dictionary_done(&reader->dictionary);
	block_codec_done(&reader->codec);
	buffer_done(&reader->plain);
	body_done(&reader->body);
	database_close(&reader->db);
	free(reader);
}

int store_extent(struct store_reader *reader, int64_t *ret_from_ns, int64_t *ret_to_ns, struct error *err)
{
	scoped(sqlite3_reset) sqlite3_stmt *row = database_query(
		&reader->db, "SELECT min(first_start_ns), max(max(end_ns, last_start_ns + 1)) FROM segments");
	int r = statement_step(&reader->db, row, err);

	if (r < 0)
		return r;
	*ret_from_ns = max(sqlite3_column_int64(row, 0), 0);
	*ret_to_ns = max(sqlite3_column_int64(row, 1), *ret_from_ns);
	return 0;
}

void store_entry_done(struct store_entry *entry)
{
	free(take(entry->type));
	free(take(entry->unit));
	labels_done(&entry->labels);
}

void store_page_done(struct store_page *page)
{
	array_each(entry, &page->entries)
		store_entry_done(entry);
	array_done(&page->entries);
	*page->next_token = 0;
}

/* The check catches a mistyped token, and one from another store. */
void store_token_after(const struct store_reader *reader, int64_t sequence, char token[STORE_TOKEN_SIZE])
{
	uint64_t checked[] = { htole64(reader->identity), htole64(sequence) };

	snprintf(token, STORE_TOKEN_SIZE, "%" PRId64 "-%08lx", sequence,
	         crc32(0, (const Bytef *)checked, sizeof(checked)));
}

int store_parse_token(const struct store_reader *reader, const char *token, int64_t *ret_after,
                      struct error *err)
{
	char expected[STORE_TOKEN_SIZE];

	*ret_after = 0;
	if (!token || !*token)
		return 0;
	*ret_after = strtoll(token, NULL, 10);
	store_token_after(reader, *ret_after, expected);
	if (*ret_after < 0 || *ret_after == INT64_MAX || !text_equal(token, expected))
		return error_set(
			err, -EINVAL,
			"the page token '%.40s' is invalid for this store; use one that it gave, or none",
			token);
	return 0;
}

int store_parse_name(const char *name, int64_t *ret_sequence, struct error *err)
{
	uint64_t number;

	if (parse_number(name, 1, INT64_MAX, &number, NULL) < 0)
		return error_set(err, -EINVAL, "'%.40s' is not a profile's name; 'everprof list' shows them",
		                 name);
	*ret_sequence = number;
	return 0;
}

struct paging {
	struct store_page page;
	size_t size;
};

static int add_entry(struct scan *scan, struct record *record, struct error *err)
{
	struct paging *paging = scan->context;
	struct store_page *page = &paging->page;
	int r = record_is_selected(scan, record, err);

	if (r <= 0)
		return r;
	if (page->entries.count == paging->size) {
		store_token_after(scan->reader, page->entries.items[paging->size - 1].sequence,
		                  page->next_token);
		return SCAN_STOP;
	}
	if ((r = record_to_entry(scan, record, &page->entries.items[page->entries.count], err)) == 0)
		page->entries.count++;
	return r;
}

int store_list(struct store_reader *reader, const struct selection *selection, const char *token, size_t size,
               struct store_page *ret, struct error *err)
{
	struct paging paging = { .size = size ?: STORE_DEFAULT_PAGE_SIZE };
	struct scan scan = {
		.reader = reader, .selection = selection, .visit = add_entry, .context = &paging
	};
	int64_t after;
	int r = store_parse_token(reader, token, &after, err);

	if (r < 0)
		return r;
	if (size > STORE_MAX_PAGE_SIZE)
		return error_set(err, -EINVAL, "a page holds at most %d profiles; ask for fewer",
		                 STORE_MAX_PAGE_SIZE);
	if (array_reserve(&paging.page.entries, paging.size) < 0)
		return error_no_memory(err);
	scan.first_sequence = after + 1;
	if ((r = scan_run(&scan, err)) < 0)
		store_page_done(&paging.page);
	*ret = paging.page;
	return r;
}
