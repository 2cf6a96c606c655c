#include "store/dictionary.h"

/* Far above what a writer puts into one segment. */
#define MAX_TABLE_BYTES (256 * MIB)
#define MAX_NODES (UINT32_C(64) << 20)

void dictionary_done(struct dictionary *dictionary)
{
	for (size_t i = 0; i < TABLE_COUNT; i++) {
		buffer_done(&dictionary->tables[i].bytes);
		array_done(&dictionary->tables[i].ends);
	}
	array_done(&dictionary->nodes);
	*dictionary = (struct dictionary){ 0 };
}

/* Keeps the memory, which the next segment would have to fault in again. */
static void empty(struct dictionary *dictionary)
{
	for (size_t i = 0; i < TABLE_COUNT; i++) {
		buffer_truncate(&dictionary->tables[i].bytes, 0);
		dictionary->tables[i].ends.count = 0;
	}
	dictionary->nodes.count = 0;
	dictionary->string_parts = dictionary->frame_parts = 0;
}

static int read_table(struct dictionary *dictionary, enum dictionary_table which, struct cursor *in)
{
	struct record_table *table = &dictionary->tables[which];

	for (uint32_t left = read_count(in); left; left--) {
		uint32_t size = read_count(in);
		const uint8_t *record = cursor_bytes(in, size);

		if (!record || !size || (which == TABLE_STRINGS && record[size - 1]) ||
		    table->bytes.size > MAX_TABLE_BYTES)
			return -EBADMSG;
		buffer_append(&table->bytes, record, size);
		if (table->bytes.failed || array_push(&table->ends, table->bytes.size) < 0)
			return -ENOMEM;
	}
	return in->overrun ? -EBADMSG : 0;
}

static int read_nodes(struct dictionary *dictionary, struct cursor *in)
{
	uint32_t count = read_count(in), location_count = dictionary_count(dictionary, TABLE_LOCATIONS);
	uint64_t location = 0;

	if (dictionary->nodes.count + count > MAX_NODES)
		return -EBADMSG;
	if (array_reserve(&dictionary->nodes, dictionary->nodes.count + count) < 0)
		return -ENOMEM;
	while (count--) {
		uint32_t id = dictionary->nodes.count + 1, distance = read_at_most(in, id);

		location += read_signed(in);
		if (!distance || !location || location > location_count)
			return -EBADMSG;
		dictionary->nodes.items[dictionary->nodes.count++] = (struct pair){ id - distance, location };
	}
	return in->overrun ? -EBADMSG : 0;
}

static int read_part(struct dictionary *dictionary, bool frames, struct cursor in)
{
	int r = 0;

	if (!frames)
		return read_table(dictionary, TABLE_STRINGS, &in);
	for (int table = TABLE_MAPPINGS; r == 0 && table < TABLE_COUNT; table++)
		r = read_table(dictionary, table, &in);
	return r < 0 ? r : read_nodes(dictionary, &in);
}

int dictionary_load(struct dictionary *dictionary, struct database *db, struct block_codec *codec,
                    int64_t segment, bool frames, struct error *err)
{
	if (dictionary->segment != segment)
		empty(dictionary);
	dictionary->segment = segment;

	int64_t *loaded = frames ? &dictionary->frame_parts : &dictionary->string_parts;
	scoped_value(buffer_done) struct buffer plain = { 0 };
	scoped(sqlite3_reset) sqlite3_stmt *rows =
		database_query(db,
	                       "SELECT part, iif(?, frames, strings) FROM dictionaries"
	                       " WHERE segment = ? AND part > ? ORDER BY part",
	                       frames, segment, *loaded);
	int r;

	while ((r = statement_step(db, rows, err)) > 0) {
		r = sqlite3_column_int64(rows, 0) == *loaded + 1
		            ? block_decompress(codec, statement_bytes(rows, 1), &plain)
		            : -EBADMSG;
		if (r == 0)
			r = read_part(dictionary, frames, cursor_over(plain.bytes, plain.size));
		if (r == -ENOMEM) {
			dictionary_done(dictionary);
			return error_no_memory(err);
		}
		*loaded = r < 0 ? INT64_MAX : *loaded + 1;
		if (r < 0)
			return 0;
	}
	return r;
}
