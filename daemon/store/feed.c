#include "store/feed.h"

#include "store/sum.h"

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

int feed_last_sequence(struct feed *feed, int64_t *ret, struct error *err)
{
	*ret = 0;
	return min(statement_run(&feed->db, database_query(&feed->db, "SELECT last_sequence FROM store"), ret,
	                         err),
	           0);
}

int feed_save_position(struct feed *feed, struct feed_position position, struct error *err)
{
	sqlite3_stmt *update = database_query(
		&feed->db, "REPLACE INTO positions (sequence, requests, destination) VALUES (?, ?, ?)",
		position.sequence, position.requests);

	sqlite3_bind_text(update, 3, feed->destination, -1, SQLITE_STATIC);
	return statement_run(&feed->db, update, NULL, err);
}

/* Returns whether there is one. */
static int read_position(struct feed *feed, struct feed_position *ret, struct error *err)
{
	scoped(sqlite3_reset) sqlite3_stmt *row =
		database_query(&feed->db, "SELECT sequence, requests FROM positions WHERE destination = ?");

	sqlite3_bind_text(row, 1, feed->destination, -1, SQLITE_STATIC);

	int r = statement_step(&feed->db, row, err);
	if (r > 0)
		*ret = (struct feed_position){ sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1) };
	return r;
}

static int find_position(struct feed *feed, struct feed_position *ret, struct error *err)
{
	int64_t last = 0;
	int r = feed_last_sequence(feed, &last, err);

	if (r < 0 || (r = read_position(feed, ret, err)) < 0)
		return r;
	if (r > 0 && ret->sequence >= 0 && ret->sequence <= last)
		return 0;
	*ret = (struct feed_position){ .sequence = last };
	r = feed_save_position(feed, *ret, err);
	return r == -ENOSPC ? 0 : r;
}

int feed_open(const char *dir, const char *destination, struct feed **ret, struct feed_position *ret_position,
              struct error *err)
{
	scoped(feed_close) struct feed *feed = calloc(1, sizeof(*feed));

	if (!feed || !(feed->destination = strdup(destination)))
		return error_no_memory(err);

	/* A position lost to a power cut only repeats a request, so it need not wait for the disk. */
	int r = database_open(&feed->db, dir, DATABASE_UPDATE, err);
	if (r < 0 ||
	    (r = database_script(&feed->db, "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -64", err)) <
	            0 ||
	    (r = store_reader_open(dir, &feed->reader, err)) < 0 ||
	    (r = find_position(feed, ret_position, err)) < 0)
		return r;
	*ret = take(feed);
	return 0;
}

struct grouping {
	struct feed_interval *interval;
	int64_t id;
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

	if (!interval->first_sequence) {
		interval->first_sequence = record->sequence;
		grouping->id = record->interval;
	}
	if (record->interval != grouping->id)
		return SCAN_STOP;
	interval->last_sequence = record->sequence;

	struct feed_group *group = find_group(grouping, record->series);
	return group && array_push(&group->sequences, record->sequence) == 0 ? 0 : error_no_memory(err);
}

int feed_next_interval(struct feed *feed, int64_t after, struct feed_interval *ret, struct error *err)
{
	scoped_value(grouping_done) struct grouping grouping = { .interval = ret };
	struct scan scan = {
		.reader = feed->reader,
		.first_sequence = saturating_add(after, 1),
		.visit = add_to_interval,
		.context = &grouping,
	};

	*ret = (struct feed_interval){ 0 };

	int r = scan_run(&scan, err);
	if (r < 0)
		feed_interval_done(ret);
	return r < 0 ? r : ret->groups.count > 0;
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

int feed_load(struct feed *feed, const struct feed_group *group, uint32_t shard, uint32_t shard_count,
              struct profile **ret, struct error *err)
{
	scoped_value(sum_done) struct sum sum = { .shard = shard, .shard_count = shard_count };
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
