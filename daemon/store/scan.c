#include "store/scan.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"

enum {
	MAX_KNOWN_SERIES = 4096
};

struct known_series {
	struct series series;

	/* What the selection of one scan makes of it. */
	uint64_t scan;
	bool rejected;
	uint64_t open_matchers; /* on keys that are not among its labels */
};

struct segment {
	int64_t id, first_sequence, last_sequence, start_ns, end_ns;
	bool rolled_up; /* and wholly within the selected time */
};

struct process_key {
	int64_t series, pid, start_ns;
};

void reader_forget_series(struct store_reader *reader)
{
	map_each(slot, &reader->series) {
		struct known_series *known = slot->value;

		series_done(&known->series);
		free(known);
	}
	map_done(&reader->series);
}

static int find_series(struct store_reader *reader, int64_t id, struct known_series **ret, struct error *err)
{
	if ((*ret = map_get(&reader->series, id)))
		return 0;

	scoped(free) struct known_series *known = calloc(1, sizeof(*known));
	if (!known)
		return error_no_memory(err);

	int r = series_read(&reader->db, id, &known->series, err);
	if (r < 0)
		return r;
	if (map_put(&reader->series, id, known) < 0) {
		series_done(&known->series);
		return error_no_memory(err);
	}
	*ret = take(known);
	return 0;
}

static void judge_series(const struct scan *scan, struct known_series *known)
{
	const struct selection *selection = scan->selection;

	known->scan = scan->reader->scans;
	known->rejected = !selection_has_type(selection, known->series.type);
	known->open_matchers = 0;
	for (size_t i = 0; i < selection->matchers.count && !known->rejected; i++) {
		const struct matcher *matcher = &selection->matchers.items[i];
		const char *value = labels_get(&known->series.labels, matcher->key);

		if (!value &&
		    (text_equal(matcher->key, "pid") || series_has_sample_key(&known->series, matcher->key)))
			known->open_matchers |= UINT64_C(1) << i;
		else
			known->rejected = !matcher_accepts(matcher, value ?: "");
	}
}

/* Answers the matchers on `pid` for a profile of one process. Returns whether it passes. */
static bool judge_process(const struct scan *scan, struct record *record)
{
	for (uint64_t open = record->pid ? record->sample_matchers : 0; open; open &= open - 1) {
		const struct matcher *matcher = &scan->selection->matchers.items[__builtin_ctzll(open)];
		char digits[16];

		if (!text_equal(matcher->key, "pid"))
			continue;
		snprintf(digits, sizeof(digits), "%" PRIu32, record->pid);
		if (!matcher_accepts(matcher, digits))
			return false;
		record->sample_matchers &= ~(open & -open);
	}
	return true;
}

static struct process_key read_process_key(sqlite3_stmt *row)
{
	return (struct process_key){ sqlite3_column_int64(row, COLUMN_SERIES),
		                     sqlite3_column_int64(row, COLUMN_PID),
		                     sqlite3_column_int64(row, COLUMN_PROCESS_START) };
}

/* Fills in the rest of the record. Returns whether it may hold selected samples. */
static int read_record(struct scan *scan, struct record *record, struct error *err)
{
	struct known_series *known;
	int r = find_series(scan->reader, sqlite3_column_int64(record->row, COLUMN_SERIES), &known, err);

	if (r < 0)
		return r;
	if (known->scan != scan->reader->scans)
		judge_series(scan, known);
	if (known->rejected)
		return false;
	record->series = &known->series;
	record->sample_matchers = known->open_matchers;
	record->pid = sqlite3_column_int64(record->row, COLUMN_PID);
	record->process_start_ns = sqlite3_column_int64(record->row, COLUMN_PROCESS_START);
	record->period = sqlite3_column_int64(record->row, COLUMN_PERIOD);
	record->sequence = sqlite3_column_int64(record->row, COLUMN_SEQUENCE);
	record->interval = sqlite3_column_int64(record->row, COLUMN_INTERVAL);
	return judge_process(scan, record);
}

static bool is_needed(const struct scan *scan, const struct record *record, const char *key)
{
	for (uint64_t open = record->sample_matchers; open; open &= open - 1)
		if (text_equal(scan->selection->matchers.items[__builtin_ctzll(open)].key, key))
			return true;
	return kept_labels_have(scan->kept, key) && !labels_get(&record->series->labels, key);
}

static int rollup_can_answer(struct scan *scan, struct record *record, struct error *err)
{
	if (scan->rollups == ROLLUPS_FOR_POINTS)
		return !record->sample_matchers;

	bool needs_labels = false;
	array_each(key, &record->series->sample_keys)
		needs_labels |= is_needed(scan, record, *key);
	if (!needs_labels && scan->rollups == ROLLUPS_FOR_LABELS)
		return true;

	int r = record_read_body(scan, record, err);
	if (r < 0)
		return r == -EBADMSG ? false : r;
	array_each(label, &scan->reader->body.labels)
		if (label->kind == LABEL_FORGOTTEN &&
		    is_needed(scan, record, dictionary_string(&scan->reader->dictionary, label->key)))
			return false;
	return true;
}

static int visit_rollup(struct scan *scan, struct record *record, struct error *err)
{
	struct process_key process = read_process_key(record->row);
	int r = rollup_can_answer(scan, record, err);

	if (r != 0)
		return r < 0 ? r : scan->visit(scan, record, err);
	return intern_add(&scan->unrolled, &process, sizeof(process)) ? 0 : error_no_memory(err);
}

static int visit_profile(struct scan *scan, struct record *record, struct error *err)
{
	if (intern_count(&scan->unrolled)) {
		struct process_key process = read_process_key(record->row);

		if (!intern_find(&scan->unrolled, &process, sizeof(process)))
			return 0;
	}
	return scan->visit(scan, record, err);
}

static int visit_rows(struct scan *scan, const struct segment *segment, sqlite3_stmt *statement,
                      int (*visit)(struct scan *scan, struct record *record, struct error *err),
                      struct error *err)
{
	scoped(sqlite3_reset) sqlite3_stmt *rows = statement;
	int r;

	while ((r = statement_step(&scan->reader->db, rows, err)) > 0) {
		struct record record = { segment->id, segment->start_ns, segment->end_ns, .row = rows };

		if ((r = read_record(scan, &record, err)) > 0)
			r = visit(scan, &record, err);
		if (r == -EBADMSG)
			scan->damaged++;
		else if (r != 0)
			break;
	}
	return r;
}

static int scan_segment(struct scan *scan, const struct segment *segment, struct error *err)
{
	struct database *db = &scan->reader->db;
	const struct selection *selection = scan->selection;

	scan->has_strings = scan->has_frames = false;
	intern_done(&scan->unrolled);
	if (scan->reader->series.count > MAX_KNOWN_SERIES)
		reader_forget_series(scan->reader);

	if (segment->rolled_up && scan->rollups != ROLLUPS_NEVER) {
		sqlite3_stmt *rollups = database_query(db,
		                                       "SELECT series, pid, process_start_ns, period, "
		                                       "timeline, body, 0, 0 FROM rollups WHERE segment = ?",
		                                       segment->id);
		int r = visit_rows(scan, segment, rollups, visit_rollup, err);

		if (r != 0 || !intern_count(&scan->unrolled))
			return r;
	}

	sqlite3_stmt *profiles = database_query(db,
	                                        "SELECT series, pid, process_start_ns, period, totals, body, "
	                                        "sequence, interval, time_ns, duration_ns"
	                                        " FROM profiles WHERE sequence BETWEEN ? AND ? AND time_ns "
	                                        ">= ? AND time_ns < ? ORDER BY sequence",
	                                        max(segment->first_sequence, scan->first_sequence),
	                                        min(segment->last_sequence, scan->last_sequence ?: INT64_MAX),
	                                        selection->from_ns, selection->to_ns ?: INT64_MAX);
	return visit_rows(scan, segment, profiles, visit_profile, err);
}

static int scan_segments(struct scan *scan, struct error *err)
{
	struct database *db = &scan->reader->db;
	scoped(sqlite3_reset) sqlite3_stmt *rows = database_query(
		db,
		"SELECT id, first_sequence, last_sequence, first_start_ns, end_ns,"
		" rollup_state = ?5 AND first_start_ns >= ?1 AND last_start_ns < ?2"
		" FROM segments WHERE last_start_ns >= ?1 AND first_start_ns < ?2 AND last_sequence >= ?3"
		" AND first_sequence <= ?4 ORDER BY id",
		scan->selection->from_ns, scan->selection->to_ns ?: INT64_MAX, scan->first_sequence,
		scan->last_sequence ?: INT64_MAX, ROLLUP_BUILT);
	int r;

	while ((r = statement_step(db, rows, err)) > 0) {
		struct segment segment = { sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1),
			                   sqlite3_column_int64(rows, 2), sqlite3_column_int64(rows, 3),
			                   sqlite3_column_int64(rows, 4), sqlite3_column_int(rows, 5) };

		if ((r = scan_segment(scan, &segment, err)) != 0)
			break;
	}
	return r == SCAN_STOP ? 0 : r;
}

int scan_run(struct scan *scan, struct error *err)
{
	static const struct selection everything;

	scan->selection = scan->selection ?: &everything;
	scan->reader->scans++;

	/* The outer query stays open throughout, which makes all of this one read transaction. */
	int r = scan_segments(scan, err);
	intern_done(&scan->unrolled);
	if (scan->damaged)
		log_warning_once("the store %s has damaged profiles, which are left out",
		                 scan->reader->db.dir);
	return r < 0 ? r : selection_check(scan->selection, err);
}

bool kept_labels_have(const struct kept_labels *kept, const char *key)
{
	for (size_t i = 0; kept && i < kept->key_count; i++)
		if (text_equal(kept->keys[i], key))
			return true;
	return kept && kept->all;
}
