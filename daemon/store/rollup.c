#include "store/rollup.h"

#include "store/block.h"
#include "store/body.h"
#include "store/series.h"

enum {
	/* A segment with a process that has more goes without roll-ups, to bound the writer's memory. */
	MAX_SAMPLES = 1 << 19,
	MAX_COMMENTS = 32,
};

struct member {
	int64_t series, pid, process_start_ns, sequence;
};

struct rollup {
	struct database *db;
	struct block_codec *codec;
	struct member owner;
	int64_t period, previous_time_ns;
	struct body_builder builder;
	struct pairs placed; /* numbers the mappings in the order of the builder's placements */
	struct buffer timeline;

	/* Of the profile that is being added. */
	struct buffer plain;
	struct body body;
};

static void rollup_done(struct rollup *rollup)
{
	body_builder_done(&rollup->builder);
	pairs_done(&rollup->placed);
	buffer_done(&rollup->timeline);
	buffer_done(&rollup->plain);
	body_done(&rollup->body);
}

static int add_comment(struct body *sum, uint32_t comment)
{
	array_each(known, &sum->comments)
		if (*known == comment)
			return 0;
	return sum->comments.count < MAX_COMMENTS ? array_push(&sum->comments, comment) : 0;
}

static int add_header(struct rollup *rollup)
{
	struct body *sum = &rollup->builder.body;

	sum->main_mapping = sum->main_mapping ?: rollup->body.main_mapping;
	array_each(comment, &rollup->body.comments)
		if (add_comment(sum, *comment) < 0)
			return -ENOMEM;
	array_each(placement, &rollup->body.placements) {
		uint32_t number = pairs_add(&rollup->placed, placement->mapping, 0);

		if (!number ||
		    (number > sum->placements.count && array_push(&sum->placements, *placement) < 0))
			return -ENOMEM;
		sum->placements.items[number - 1].flags |= placement->flags;
	}
	return 0;
}

/* Thread IDs and the PIDs of short-lived processes would keep equal stacks from adding up. */
static void forget_numbers(struct body *body, int64_t pid)
{
	array_each(label, &body->labels)
		if (label->kind == LABEL_NUMBER && (!pid || label->number != pid))
			*label = (struct stored_label){ .key = label->key, .kind = LABEL_FORGOTTEN };
}

static void add_samples(struct rollup *rollup)
{
	struct body *body = &rollup->body;

	forget_numbers(body, rollup->owner.pid);
	array_each(group, &body->groups) {
		const struct stored_label *labels =
			group->label_count ? &body->labels.items[group->first_label] : NULL;
		uint32_t set = body_builder_add_labels(&rollup->builder, labels, group->label_count);

		for (size_t i = group->first_sample; i < group->first_sample + group->sample_count; i++)
			body_builder_add_sample(&rollup->builder, set, body->nodes.items[i],
			                        &body->values.items[i * body->width]);
	}
}

static int add_profile(struct rollup *rollup, int64_t sequence, struct error *err)
{
	scoped(sqlite3_reset) sqlite3_stmt *row = database_query(
		rollup->db, "SELECT time_ns, duration_ns, period, body FROM profiles WHERE sequence = ?",
		sequence);
	int r = statement_step(rollup->db, row, err);

	if (r <= 0)
		return r;
	if ((r = block_decompress(rollup->codec, statement_bytes(row, 3), &rollup->plain)) < 0 ||
	    (r = body_decode(&rollup->body, rollup->builder.body.width,
	                     cursor_over(rollup->plain.bytes, rollup->plain.size))) < 0 ||
	    (r = add_header(rollup)) < 0)
		return error_code(err, r, "reading profile %lld", (long long)sequence);
	add_samples(rollup);
	if (rollup->builder.samples.count > MAX_SAMPLES)
		return error_set(err, -EFBIG, "a process has too many distinct stacks");

	int64_t time_ns = sqlite3_column_int64(row, 0);
	append_signed(&rollup->timeline, (int64_t)((uint64_t)time_ns - rollup->previous_time_ns));
	append_signed(&rollup->timeline, sqlite3_column_int64(row, 1));
	for (unsigned column = 0; column < rollup->body.width; column++)
		append_signed(&rollup->timeline, body_total(&rollup->body, column));
	rollup->previous_time_ns = time_ns;
	rollup->period = max(rollup->period, sqlite3_column_int64(row, 2));
	return 0;
}

static int insert_rollup(struct rollup *rollup, int64_t segment, struct error *err)
{
	scoped_value(buffer_done) struct buffer plain = { 0 }, body = { 0 }, timeline = { 0 };
	int r = body_builder_finish(&rollup->builder, &plain);

	if (r < 0 || (r = block_compress(rollup->codec, &plain, &body)) < 0 ||
	    (r = block_compress(rollup->codec, &rollup->timeline, &timeline)) < 0)
		return error_code(err, r, "encoding a roll-up");

	sqlite3_stmt *insert = database_query(rollup->db, "INSERT INTO rollups VALUES (?, ?, ?, ?, ?, ?, ?)",
	                                      segment, rollup->owner.series, rollup->owner.pid,
	                                      rollup->owner.process_start_ns, rollup->period);
	statement_bind_bytes(insert, 6, timeline.bytes, timeline.size);
	statement_bind_bytes(insert, 7, body.bytes, body.size);
	return statement_run(rollup->db, insert, NULL, err);
}

static struct member read_member(sqlite3_stmt *row)
{
	return (struct member){ sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
		                sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3) };
}

static bool same_owner(struct member a, struct member b)
{
	return a.series == b.series && a.pid == b.pid && a.process_start_ns == b.process_start_ns;
}

/* Consumes the rows of one owner, from the current one. Returns whether another row follows. */
static int roll_up_owner(struct database *db, struct block_codec *codec, int64_t segment, sqlite3_stmt *rows,
                         struct error *err)
{
	scoped_value(
		rollup_done) struct rollup rollup = { .db = db, .codec = codec, .owner = read_member(rows) };
	scoped_value(series_done) struct series series = { 0 };
	int more = 1, r = series_read(db, rollup.owner.series, &series, err);

	rollup.builder.body.width = series.width;
	while (r >= 0 && more > 0 && same_owner(read_member(rows), rollup.owner))
		if ((r = add_profile(&rollup, read_member(rows).sequence, err)) >= 0)
			more = statement_step(db, rows, err);
	if (r >= 0 && more >= 0)
		r = insert_rollup(&rollup, segment, err);
	return r < 0 ? r : more;
}

static int set_state(struct database *db, int64_t segment, enum rollup_state state, struct error *err)
{
	return statement_run(
		db, database_query(db, "UPDATE segments SET rollup_state = ? WHERE id = ?", state, segment),
		NULL, err);
}

static int roll_up_segment(struct database *db, int64_t segment, struct error *err)
{
	scoped_value(block_codec_done) struct block_codec codec = { 0 };
	int r = statement_run(db, database_query(db, "DELETE FROM rollups WHERE segment = ?", segment), NULL,
	                      err);

	if (r < 0)
		return r;

	scoped(sqlite3_reset) sqlite3_stmt *rows = database_query(
		db,
		"SELECT series, pid, process_start_ns, sequence FROM segments JOIN profiles"
		" ON sequence BETWEEN first_sequence AND last_sequence WHERE id = ? ORDER BY 1, 2, 3, 4",
		segment);
	for (r = statement_step(db, rows, err); r > 0;)
		r = roll_up_owner(db, &codec, segment, rows, err);
	return r < 0 ? r : set_state(db, segment, ROLLUP_BUILT, err);
}

int rollup_next(struct database *db, int64_t open_segment, struct error *err)
{
	int64_t segment = 0;
	int r = statement_run(
		db,
		database_query(
			db,
			"SELECT id FROM segments WHERE rollup_state = ? AND id != ? ORDER BY id DESC LIMIT 1",
			ROLLUP_PENDING, open_segment),
		&segment, err);

	if (r <= 0 || (r = database_begin(db, err)) < 0)
		return r;
	r = database_finish(db, roll_up_segment(db, segment, err), err);
	if (r == -EBADMSG || r == -EFBIG)
		r = set_state(db, segment, ROLLUP_ABANDONED, err);
	return r < 0 ? r : 1;
}
