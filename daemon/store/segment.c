#include "store/segment.h"

#include "store/series.h"

/* One transaction. */
struct commit {
	struct open_segment *segment;
	struct database *db;
	const struct profile_batch *batch;
	int64_t first_sequence, last_sequence;
	int64_t first_start_ns, last_start_ns, end_ns;
};

void open_segment_done(struct open_segment *segment)
{
	encoder_done(&segment->encoder);
	block_codec_done(&segment->codec);
	intern_done(&segment->series_keys);
	array_done(&segment->series_ids);
	*segment = (struct open_segment){ 0 };
}

size_t open_segment_memory_bytes(const struct open_segment *segment)
{
	return encoder_memory_bytes(&segment->encoder) + intern_memory_bytes(&segment->series_keys);
}

static int find_series(struct commit *commit, const struct labelled_profile *entry, int64_t *ret,
                       struct error *err)
{
	struct open_segment *segment = commit->segment;
	scoped_value(buffer_done) struct buffer key = { 0 };

	buffer_append(&key, entry->type, strlen(entry->type) + 1);
	size_t labels_at = key.size;
	labels_encode(&entry->labels, &key);
	size_t layout_at = key.size;
	series_encode_layout(entry->profile, &key);
	size_t end = key.size;
	buffer_append(&key, &layout_at, sizeof(layout_at));

	uint32_t number = key.failed ? 0 : intern_add(&segment->series_keys, key.bytes, key.size);
	if (!number)
		return error_no_memory(err);
	if (number <= segment->series_ids.count) {
		*ret = segment->series_ids.items[number - 1];
		return 0;
	}

	sqlite3_stmt *insert =
		database_query(commit->db,
	                       "INSERT INTO series (last_segment, type, labels, layout) VALUES (?, ?, ?, ?)"
	                       " ON CONFLICT DO UPDATE SET last_segment = ?1 RETURNING id",
	                       segment->id);
	sqlite3_bind_text(insert, 2, entry->type, -1, SQLITE_STATIC);
	statement_bind_bytes(insert, 3, key.bytes + labels_at, layout_at - labels_at);
	statement_bind_bytes(insert, 4, key.bytes + layout_at, end - layout_at);

	int r = statement_run(commit->db, insert, ret, err);
	if (r < 0)
		return r;
	segment->stored_bytes += 2 * end; /* the row and its index */
	return array_push(&segment->series_ids, *ret) < 0 ? error_no_memory(err) : 0;
}

static int insert_profile(struct commit *commit, const struct labelled_profile *entry, struct error *err)
{
	enum {
		ROW_OVERHEAD_BYTES = 64
	};
	struct open_segment *segment = commit->segment;
	const struct profile *profile = entry->profile;
	int64_t time_ns = profile->time_ns ?: commit->batch->time_ns;
	int64_t duration_ns = profile->duration_ns ?: commit->batch->duration_ns;
	scoped_value(buffer_done) struct buffer plain = { 0 }, body = { 0 }, totals = { 0 };
	int64_t series = 0;
	int r = find_series(commit, entry, &series, err);

	if (r < 0)
		return r;
	for (unsigned i = 0; i < profile->type_count; i++)
		append_signed(&totals, profile_total(profile, i));
	r = totals.failed ? -ENOMEM : encoder_add_profile(&segment->encoder, profile, &plain);
	if (r < 0 || (r = block_compress(&segment->codec, &plain, &body)) < 0)
		return error_code(err, r, "encoding a profile");

	commit->first_start_ns = min(commit->first_start_ns, time_ns);
	commit->last_start_ns = max(commit->last_start_ns, time_ns);
	commit->end_ns = max(commit->end_ns, saturating_add(time_ns, duration_ns));
	segment->stored_bytes += body.size + ROW_OVERHEAD_BYTES;
	commit->last_sequence++;

	sqlite3_stmt *insert =
		database_query(commit->db, "INSERT INTO profiles VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	                       commit->last_sequence, commit->first_sequence, series, entry->pid,
	                       entry->process_start_ns, time_ns, duration_ns, profile->period);
	statement_bind_bytes(insert, 9, totals.bytes, totals.size);
	statement_bind_bytes(insert, 10, body.bytes, body.size);
	return statement_run(commit->db, insert, NULL, err);
}

static int insert_dictionary_part(struct commit *commit, struct error *err)
{
	struct open_segment *segment = commit->segment;
	scoped_value(buffer_done) struct buffer plain_strings = { 0 }, plain_frames = { 0 };
	scoped_value(buffer_done) struct buffer strings = { 0 }, frames = { 0 };
	int r;

	if (!encoder_take_part(&segment->encoder, &plain_strings, &plain_frames))
		return 0;
	if ((r = block_compress(&segment->codec, &plain_strings, &strings)) < 0 ||
	    (r = block_compress(&segment->codec, &plain_frames, &frames)) < 0)
		return error_code(err, r, "encoding an interval's frames");
	segment->stored_bytes += strings.size + frames.size;
	segment->parts++;

	sqlite3_stmt *insert = database_query(commit->db, "INSERT INTO dictionaries VALUES (?, ?, ?, ?)",
	                                      segment->id, segment->parts);
	statement_bind_bytes(insert, 3, strings.bytes, strings.size);
	statement_bind_bytes(insert, 4, frames.bytes, frames.size);
	return statement_run(commit->db, insert, NULL, err);
}

static int start_segment(struct commit *commit, struct error *err)
{
	sqlite3_stmt *insert = database_query(
		commit->db, "INSERT INTO segments VALUES (NULL, ?, ?, 0, ?, 0, 0, ?) RETURNING id",
		STORE_FORMAT, commit->first_sequence, INT64_MAX, ROLLUP_PENDING);

	commit->segment->time_ns = commit->batch->time_ns;
	return statement_run(commit->db, insert, &commit->segment->id, err);
}

static int write_batch(struct commit *commit, struct error *err)
{
	struct database *db = commit->db;
	int64_t count = commit->batch->profiles.count;
	int r = statement_run(
		db,
		database_query(db,
	                       "UPDATE store SET last_sequence = last_sequence + ?1"
	                       " WHERE last_sequence BETWEEN 0 AND 1 << 62 RETURNING last_sequence - ?1",
	                       count),
		&commit->last_sequence, err);

	if (r == 0)
		return database_damaged(db, "it has no sequence number", err);
	commit->first_sequence = commit->last_sequence + 1;
	if (r < 0 || (!commit->segment->id && (r = start_segment(commit, err)) < 0))
		return r;
	array_each(entry, &commit->batch->profiles)
		if ((r = insert_profile(commit, entry, err)) < 0)
			return r;
	if ((r = insert_dictionary_part(commit, err)) < 0)
		return r;

	sqlite3_stmt *update = database_query(
		db,
		"UPDATE segments SET last_sequence = ?, first_start_ns = min(first_start_ns, ?),"
		" last_start_ns = max(last_start_ns, ?), end_ns = max(end_ns, ?) WHERE id = ?",
		commit->last_sequence, commit->first_start_ns, commit->last_start_ns, commit->end_ns,
		commit->segment->id);
	return statement_run(db, update, NULL, err);
}

int open_segment_append(struct open_segment *segment, struct database *db, const struct profile_batch *batch,
                        struct error *err)
{
	struct commit commit = { .segment = segment, .db = db, .batch = batch, .first_start_ns = INT64_MAX };
	int r = database_begin(db, err);

	if (r < 0)
		return r;
	r = database_finish(db, write_batch(&commit, err), err);
	if (r < 0)
		open_segment_done(segment); /* its dictionary is ahead of the database's */
	return r < 0 ? r : 0;
}
