#include "store/feed.h"

#include <assert.h>

#include "store/sum.h"

static_assert(STORE_MAX_SEQUENCE <= INT64_MAX / FEED_SHARDS / 2, "points must not overflow");

enum {
	MAX_SAVED_SPANS = 4096,
	SPARE_SERIES = 128,
};

struct feed {
	char *destination;
	struct store_reader *reader;
	struct database db; /* for the position */
};

void feed_interval_done(struct feed_interval *interval)
{
	array_each(group, &interval->groups) {
		free(group->type);
		labels_done(&group->labels);
		array_done(&group->sequences);
	}
	array_done(&interval->groups);
	interval->first_sequence = 0;
}

void feed_close(struct feed *feed)
{
	if (!feed)
		return;
	store_reader_close(feed->reader);
	database_close(&feed->db);
	free(feed->destination);
	free(feed);
}
DEFINE_SCOPED(struct feed *, feed_close)

/* On failure, the connections stay as they were. */
static int connect_to(struct feed *feed, const char *dir, struct error *err)
{
	scoped_value(database_close) struct database db = { 0 };
	struct store_reader *reader = NULL;

	/* A position lost to a power cut only repeats a request, so it need not wait for the disk. */
	int r = database_open(&db, dir, DATABASE_UPDATE, err);
	if (r < 0 ||
	    (r = database_script(&db, "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -64", err)) < 0 ||
	    (r = store_reader_open(dir, &reader, err)) < 0)
		return r;
	store_reader_close(feed->reader);
	database_close(&feed->db);
	feed->reader = reader;
	feed->db = db;
	db = (struct database){ 0 };
	return 0;
}

/* The successor of a store that was set aside numbers on, so what is missing from it counts as expired. */
static int follow_store(struct feed *feed, struct error *err)
{
	return database_has_moved(&feed->db) ? connect_to(feed, feed->db.dir, err) : 0;
}

int feed_last_sequence(struct feed *feed, int64_t *ret, struct error *err)
{
	return follow_store(feed, err) ?: database_last_sequence(&feed->reader->db, ret, err);
}

static int run_for_destination(struct feed *feed, sqlite3_stmt *statement, struct error *err)
{
	sqlite3_bind_text(statement, sqlite3_bind_parameter_count(statement), feed->destination, -1,
	                  SQLITE_STATIC);
	return statement_run(&feed->db, statement, NULL, err);
}

int feed_save(struct feed *feed, const struct spans *unsent, struct error *err)
{
	struct database *db = &feed->db;
	int r = follow_store(feed, err) ?: database_begin(db, err);

	if (r < 0)
		return r;
	r = run_for_destination(feed, database_query(db, "DELETE FROM positions WHERE destination = ?"), err);
	for (size_t i = 0; r == 0 && i < unsent->count; i++)
		r = run_for_destination(
			feed,
			database_query(db,
		                       "INSERT INTO positions (first, past, destination) VALUES (?, ?, ?)",
		                       unsent->items[i].first, unsent->items[i].past),
			err);
	return database_finish(db, r, err);
}

static int read_position(struct feed *feed, struct spans *ret, struct error *err)
{
	scoped(sqlite3_reset) sqlite3_stmt *rows = database_query(
		&feed->db, "SELECT first, past FROM positions WHERE destination = ?2 ORDER BY first LIMIT ?1",
		MAX_SAVED_SPANS);
	int r;

	sqlite3_bind_text(rows, 2, feed->destination, -1, SQLITE_STATIC);
	while ((r = statement_step(&feed->db, rows, err)) > 0)
		if (array_push(ret, (struct span){ sqlite3_column_int64(rows, 0),
		                                   sqlite3_column_int64(rows, 1) }) < 0)
			return error_no_memory(err);
	return r;
}

static bool is_position(const struct spans *unsent, int64_t end)
{
	int64_t past = feed_point(1);

	array_each(span, unsent) {
		if (span->first < past || span->first > end || span_is_empty(*span))
			return false;
		past = span->past;
	}
	return past == INT64_MAX;
}

static int find_position(struct feed *feed, struct spans *ret, struct error *err)
{
	int64_t last = 0;
	int r = feed_last_sequence(feed, &last, err);

	ret->count = 0;
	if (r < 0 || (r = read_position(feed, ret, err)) < 0 || is_position(ret, feed_point(last + 1)))
		return r;
	ret->count = 0;
	if (array_push(ret, (struct span){ feed_point(last + 1), INT64_MAX }) < 0)
		return error_no_memory(err);
	r = feed_save(feed, ret, err);
	return r == -ENOSPC ? 0 : r;
}

int feed_open(const char *dir, const char *destination, struct feed **ret, struct spans *ret_unsent,
              struct error *err)
{
	scoped(feed_close) struct feed *feed = calloc(1, sizeof(*feed));

	if (!feed || !(feed->destination = strdup(destination)))
		return error_no_memory(err);

	int r = connect_to(feed, dir, err) ?: find_position(feed, ret_unsent, err);
	if (r == 0)
		*ret = take(feed);
	return r;
}

struct grouping {
	struct feed_interval *interval;
	struct intern keys;
	struct buffer key;
};

static void grouping_done(struct grouping *grouping)
{
	intern_done(&grouping->keys);
	buffer_done(&grouping->key);
}

static struct feed_group *find_group(struct grouping *grouping, const struct series *series)
{
	struct feed_interval *interval = grouping->interval;
	struct buffer *key = &grouping->key;

	buffer_truncate(key, 0);
	buffer_printf(key, "%s", series->type);
	for (unsigned i = 0; i < series->width; i++)
		buffer_printf(key, " %s/%s", series->columns[i].type, series->columns[i].unit);
	buffer_append(key, "", 1);
	labels_encode(&series->labels, key);

	uint32_t number = key->failed ? 0 : intern_add(&grouping->keys, key->bytes, key->size);
	if (number <= interval->groups.count)
		return number ? &interval->groups.items[number - 1] : NULL;
	if (array_push(&interval->groups, (struct feed_group){ .type = strdup(series->type) }) < 0)
		return NULL;

	struct feed_group *group = &interval->groups.items[number - 1];
	return group->type && labels_set_all(&group->labels, &series->labels) == 0 ? group : NULL;
}

static int add_to_interval(struct scan *scan, struct record *record, struct error *err)
{
	struct grouping *grouping = scan->context;
	struct feed_interval *interval = grouping->interval;

	if (record->interval != interval->first_sequence)
		return SCAN_STOP;

	struct feed_group *group = find_group(grouping, record->series);
	return group && array_push(&group->sequences, record->sequence) == 0 ? 0 : error_no_memory(err);
}

int feed_peek(struct feed *feed, int64_t sequence, struct feed_entry *ret, struct error *err)
{
	struct database *db = &feed->reader->db;
	scoped(sqlite3_reset) sqlite3_stmt *row =
		database_query(db,
	                       "SELECT sequence, interval, time_ns, duration_ns FROM profiles"
	                       " WHERE sequence BETWEEN ? AND ? ORDER BY sequence LIMIT 1",
	                       sequence, STORE_MAX_SEQUENCE);
	int r = statement_step(db, row, err);

	if (r <= 0)
		return r;
	ret->sequence = sqlite3_column_int64(row, 0);
	ret->interval = min(sqlite3_column_int64(row, 1), ret->sequence);
	ret->interval = max(ret->interval, 1);
	ret->time_ns = max(sqlite3_column_int64(row, 2), 0);
	ret->duration_ns = max(sqlite3_column_int64(row, 3), 0);
	return r;
}

int feed_read_interval(struct feed *feed, int64_t first_sequence, struct feed_interval *ret,
                       struct error *err)
{
	scoped_value(grouping_done) struct grouping grouping = { .interval = ret };
	struct scan scan = {
		.reader = feed->reader,
		.first_sequence = first_sequence,
		.visit = add_to_interval,
		.context = &grouping,
	};
	int64_t next = first_sequence;

	*ret = (struct feed_interval){ .first_sequence = first_sequence };

	int r = scan_run(&scan, err);
	if (r < 0)
		feed_interval_done(ret);
	array_each(group, &ret->groups) {
		group->points.first = feed_point(next);
		next += (int64_t)group->sequences.count;
		group->points.past = feed_point(next);
	}
	/* A feed lasts for months, and most series that it has met are of processes that are gone. */
	if (feed->reader->series.count > 2 * ret->groups.count + SPARE_SERIES)
		reader_forget_series(feed->reader);
	return r;
}

/* With the bits reversed, a run of shards is the stacks with one remainder, which is how a sum selects. */
uint32_t feed_shards_number(struct feed_shards shards)
{
	uint32_t reversed = 0;

	for (uint32_t bit = 1; bit < FEED_SHARDS; bit <<= 1)
		reversed = reversed << 1 | !!(shards.first & bit);
	return reversed;
}

struct group_load {
	struct sum *sum;
	const int64_t *next; /* among the group's sequence numbers; the scan ends with the last */
};

static int add_member(struct scan *scan, struct record *record, struct error *err)
{
	struct group_load *load = scan->context;

	while (*load->next < record->sequence && *load->next < scan->last_sequence)
		load->next++;
	return *load->next == record->sequence ? sum_add(load->sum, scan, record, err) : 0;
}

int feed_load(struct feed *feed, const struct feed_group *group, struct feed_shards shards,
              const struct kept_labels *kept, struct profile **ret, struct error *err)
{
	scoped_value(sum_done) struct sum sum = {
		.kept = kept->key_count ? kept : NULL,
		.only_sample_labels = true,
		.shard = feed_shards_number(shards),
		.shard_count = FEED_SHARDS / shards.count,
	};
	struct scan scan = {
		.reader = feed->reader,
		.first_sequence = group->sequences.items[0],
		.last_sequence = group->sequences.items[group->sequences.count - 1],
		.visit = add_member,
		.context = &(struct group_load){ &sum, group->sequences.items },
	};
	int r = scan_run(&scan, err);

	if (r == 0 && (r = sum_finish(&sum, ret, err)) == -ENODATA && scan.damaged)
		return error_set(err, -EBADMSG, "a stored profile is damaged");
	return r;
}
