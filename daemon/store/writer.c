#include "store/writer.h"

#include "base/headroom.h"
#include "base/log.h"
#include "base/thread.h"
#include "store/damage.h"
#include "store/directory.h"
#include "store/retention.h"
#include "store/rollup.h"
#include "store/segment.h"

#define SEGMENT_MAX_MEMORY_BYTES (16 * MIB)
#define CHECK_PERIOD_NS (10 * MINUTE_NS) /* at the shortest, as a check reads the whole file */
#define MAX_LOG_BYTES MIB
#define LOG_INDEX_BYTES (32 * KIB)

enum {
	QUEUE_CAPACITY = 8,
	SEGMENTS_PER_SIZE_LIMIT = 8,
	SEGMENTS_PER_AGE_LIMIT = 4,
};

struct store_writer {
	struct store_settings settings;
	char *dir;
	int lock_fd;
	pthread_t thread;
	bool started;

	/* The thread's own. */
	struct database db;
	struct open_segment segment;
	int64_t last_sequence, next_check_ns;

	pthread_mutex_t mutex; /* guards the rest */
	pthread_cond_t changed;
	struct profile_batch *queue[QUEUE_CAPACITY];
	uint64_t submitted, finished;
	bool closing;
	struct store_counts counts;
};

/*
 * How often the write-ahead log is folded into the database. The size limit allows twice this for the
 * log, and once for space that is reserved ahead.
 */
static uint64_t log_bytes(const struct store_writer *writer)
{
	return min(writer->settings.max_bytes / 16, MAX_LOG_BYTES);
}

static void count_profile(struct store_writer *writer, const struct labelled_profile *entry, bool stored)
{
	struct store_counts *counts = &writer->counts;

	pthread_mutex_lock(&writer->mutex);
	*(stored ? &counts->profiles_stored : &counts->profiles_dropped) += 1;
	*(stored ? &counts->samples_stored : &counts->samples_dropped) += entry->kept_samples;
	pthread_mutex_unlock(&writer->mutex);
}

static void count_batch(struct store_writer *writer, const struct profile_batch *batch, bool stored)
{
	array_each(entry, &batch->profiles)
		count_profile(writer, entry, stored);
}

/* Takes the result of a retention function, and returns whether anything was removed. */
static bool count_expired(struct store_writer *writer, int64_t result)
{
	if (result <= 0)
		return false;
	pthread_mutex_lock(&writer->mutex);
	writer->counts.profiles_expired += result;
	pthread_mutex_unlock(&writer->mutex);
	return true;
}

static void drop_unusable_profiles(struct store_writer *writer, struct profile_batch *batch)
{
	size_t kept = 0;

	array_each(entry, &batch->profiles) {
		if (entry->profile && entry->profile->type_count && !entry->profile->failed) {
			batch->profiles.items[kept++] = *entry;
			continue;
		}
		count_profile(writer, entry, false);
		labelled_profile_done(entry);
	}
	batch->profiles.count = kept;
}

static bool segment_is_over(const struct store_writer *writer, int64_t time_ns)
{
	const struct open_segment *segment = &writer->segment;
	int64_t span_ns = min(HOUR_NS, writer->settings.max_age_ns / SEGMENTS_PER_AGE_LIMIT + 1);

	return time_ns / span_ns != segment->time_ns / span_ns ||
	       segment->stored_bytes > writer->settings.max_bytes / SEGMENTS_PER_SIZE_LIMIT;
}

static bool segment_takes_too_much_memory(const struct store_writer *writer)
{
	uint64_t most_bytes = writer->settings.segment_memory_bytes ?: SEGMENT_MAX_MEMORY_BYTES;
	uint64_t bytes = open_segment_memory_bytes(&writer->segment);

	return bytes > most_bytes || (bytes > most_bytes / 4 && headroom_is_scarce());
}

/* Sequence numbers never go back while we run, also in a new database: destinations count on that. */
static int resume_numbering(struct store_writer *writer, struct error *err)
{
	struct database *db = &writer->db;
	int64_t last = 0;
	int r = database_last_sequence(db, &last, err);

	if (r == 0 && last < writer->last_sequence)
		return statement_run(
			db, database_query(db, "UPDATE store SET last_sequence = ?", writer->last_sequence),
			NULL, err);
	if (r == 0)
		writer->last_sequence = last;
	return r;
}

/* Leaves the database closed if it fails. */
static int reconnect(struct store_writer *writer, struct error *err)
{
	char settings[192];

	/* FULL, because a commit lost to a power cut would let sequence numbers be used twice. */
	snprintf(settings, sizeof(settings),
	         "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = %d;"
	         "PRAGMA journal_size_limit = %d",
	         (int)(log_bytes(writer) / (4 * KIB)), (int)(2 * log_bytes(writer)));
	open_segment_done(&writer->segment);
	database_close(&writer->db);

	int r = directory_add_database(writer->dir, err);
	if (r < 0 || (r = database_open(&writer->db, writer->dir, DATABASE_CREATE, err)) < 0 ||
	    (r = database_script(&writer->db, settings, err)) < 0 || (r = resume_numbering(writer, err)) < 0)
		database_close(&writer->db);
	return r;
}

/* `err` comes with the account of the damage. */
static int start_afresh(struct store_writer *writer, struct error *err)
{
	database_close(&writer->db);
	return damage_set_aside(writer->dir, writer->lock_fd, err) ?: reconnect(writer, err);
}

typedef int writer_task(struct store_writer *writer, const struct profile_batch *batch, struct error *err);

/* Only damage that a new connection meets too is in the file. */
static int run_past_damage(struct store_writer *writer, writer_task *task, const struct profile_batch *batch,
                           struct error *err)
{
	int r = (writer->db.handle ? 0 : reconnect(writer, err)) ?: task(writer, batch, err);

	if (r != -EBADMSG || store_is_in_memory(writer->dir))
		return r;
	r = reconnect(writer, err) ?: task(writer, batch, err);
	return r != -EBADMSG ? r : start_afresh(writer, err) ?: task(writer, batch, err);
}

/* On a full disk the store stops growing, and the newest profiles take the place of the oldest. */
static int append_making_room(struct store_writer *writer, const struct profile_batch *batch,
                              struct error *err)
{
	struct database *db = &writer->db;
	int r = retention_reserve(db, log_bytes(writer), err)
	                ?: open_segment_append(&writer->segment, db, batch, err);

	if (r != -ENOSPC)
		return r;
	log_warning_once("%s; until then, new profiles replace the oldest", err->message);
	open_segment_done(&writer->segment);

	/* Once the log has been folded in, it is written again from its start and needs no new space. */
	database_script(db, "PRAGMA wal_checkpoint(RESTART)", NULL);
	count_expired(writer, retention_make_room(db, log_bytes(writer), NULL));
	database_script(db, "PRAGMA wal_checkpoint(RESTART)", NULL);
	return retention_reserve(db, log_bytes(writer), err)
	               ?: open_segment_append(&writer->segment, db, batch, err);
}

static void commit_batch(struct store_writer *writer, struct profile_batch *given)
{
	scoped(profile_batch_free) struct profile_batch *batch = given;
	struct error err;

	drop_unusable_profiles(writer, batch);
	if (!batch->profiles.count)
		return;
	if (segment_is_over(writer, batch->time_ns))
		open_segment_done(&writer->segment);

	int r = run_past_damage(writer, append_making_room, batch, &err);
	writer->last_sequence += r < 0 ? 0 : (int64_t)batch->profiles.count;
	count_batch(writer, batch, r >= 0);
	if (segment_takes_too_much_memory(writer))
		open_segment_done(&writer->segment);
	if (r < 0)
		log_warning_once("profiles are not being stored: %s", err.message);
	if (r < 0 && writer->settings.unstored)
		writer->settings.unstored(writer->settings.context, take(batch));
	if (r >= 0 && writer->settings.committed)
		writer->settings.committed(writer->settings.context);
}

static int remove_old(struct store_writer *writer, const struct profile_batch *none, struct error *err)
{
	int64_t cutoff_ns = wall_clock_ns() - writer->settings.max_age_ns, segment = 0, r;
	uint64_t database_bytes = writer->settings.max_bytes - 3 * log_bytes(writer) - LOG_INDEX_BYTES;

	while (count_expired(writer, r = retention_by_age(&writer->db, cutoff_ns, &segment, err)))
		if (segment == writer->segment.id)
			open_segment_done(&writer->segment);
	while (r == 0 && count_expired(writer, r = retention_by_size(&writer->db, database_bytes, err)))
		r = 0;
	return (int)r;
}

/* Damage that keeps old profiles from going would let the store grow for good. */
static void apply_retention(struct store_writer *writer)
{
	struct error err;

	if (run_past_damage(writer, remove_old, NULL, &err) < 0)
		log_warning_once("cannot remove old profiles: %s", err.message);
}

static int check_pages(struct store_writer *writer, const struct profile_batch *none, struct error *err)
{
	return database_check_pages(&writer->db, err);
}

/* Damage that only readers meet would hold up a destination until retention came to it. */
static void settle_doubts(struct store_writer *writer)
{
	const struct store_settings *settings = &writer->settings;
	struct error err;

	if (monotonic_ns() < writer->next_check_ns || !settings->is_doubted ||
	    !settings->is_doubted(settings->context))
		return;

	int r = run_past_damage(writer, check_pages, NULL, &err);
	writer->next_check_ns = monotonic_ns() + CHECK_PERIOD_NS;
	if (r < 0)
		log_warning_once("%s", err.message);
}

/* One segment at a time, so that a backlog does not hold up the queue. */
static void roll_up(struct store_writer *writer)
{
	struct error err;

	if (writer->segment.id && rollup_next(&writer->db, writer->segment.id, &err) < 0)
		log_warning_once("queries over long ranges will be slower: %s", err.message);
}

/* Returns NULL when the writer is closing and the queue is empty. */
static struct profile_batch *next_batch(struct store_writer *writer)
{
	pthread_mutex_lock(&writer->mutex);
	while (writer->finished == writer->submitted && !writer->closing)
		pthread_cond_wait(&writer->changed, &writer->mutex);

	struct profile_batch *batch = take(writer->queue[writer->finished % QUEUE_CAPACITY]);
	pthread_mutex_unlock(&writer->mutex);
	return batch;
}

static void *run_writer(void *argument)
{
	struct store_writer *writer = argument;

	for (struct profile_batch *batch; (batch = next_batch(writer));) {
		settle_doubts(writer);
		commit_batch(writer, batch);
		roll_up(writer);
		apply_retention(writer);

		pthread_mutex_lock(&writer->mutex);
		writer->finished++;
		pthread_cond_broadcast(&writer->changed);
		pthread_mutex_unlock(&writer->mutex);
	}
	return NULL;
}

static int open_database(struct store_writer *writer, struct error *err)
{
	if (store_is_in_memory(writer->dir))
		return database_open(&writer->db, writer->dir, DATABASE_CREATE, err);
	writer->lock_fd = directory_claim(writer->dir, err);
	if (writer->lock_fd < 0)
		return writer->lock_fd;

	struct error why = { 0 };
	int r = reconnect(writer, &why);
	if (r == -EBADMSG)
		r = start_afresh(writer, &why);
	return r < 0 ? error_set(err, r, "%s", why.message) : 0;
}

int store_writer_open(const struct store_settings *settings, struct store_writer **ret, struct error *err)
{
	if (settings->max_bytes && settings->max_bytes < STORE_LEAST_MAX_BYTES)
		return error_set(err, -EINVAL, "the store's size limit is too small; give it at least %d KiB",
		                 (int)(STORE_LEAST_MAX_BYTES / KIB));

	scoped(store_writer_close) struct store_writer *writer = malloc(sizeof(*writer));
	if (!writer)
		return error_no_memory(err);
	*writer = (struct store_writer){
		.settings = *settings,
		.dir = strdup(settings->dir),
		.lock_fd = -1,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	writer->settings.max_bytes = settings->max_bytes ?: STORE_DEFAULT_MAX_BYTES;
	writer->settings.max_age_ns =
		settings->max_age_ns > 0 ? settings->max_age_ns : STORE_DEFAULT_MAX_AGE_NS;

	int r = writer->dir ? open_database(writer, err) : error_no_memory(err);
	if (r < 0)
		return r;
	if ((r = thread_start("store", run_writer, writer, &writer->thread)) < 0)
		return error_code(err, r, "starting the store's thread");
	writer->started = true;
	*ret = take(writer);
	return 0;
}

void store_writer_close(struct store_writer *writer)
{
	if (!writer)
		return;
	pthread_mutex_lock(&writer->mutex);
	writer->closing = true;
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->mutex);
	if (writer->started)
		pthread_join(writer->thread, NULL);
	if (writer->started && writer->db.handle) {
		sqlite3_busy_timeout(writer->db.handle, 0);
		database_script(&writer->db, "PRAGMA wal_checkpoint(TRUNCATE)", NULL);
	}
	open_segment_done(&writer->segment);
	database_close(&writer->db);
	close_fd(&writer->lock_fd);
	free(writer->dir);
	free(writer);
}

int store_writer_submit(struct store_writer *writer, struct profile_batch *batch)
{
	pthread_mutex_lock(&writer->mutex);
	bool has_room = writer->submitted - writer->finished < QUEUE_CAPACITY;
	if (has_room) {
		writer->queue[writer->submitted++ % QUEUE_CAPACITY] = batch;
		pthread_cond_broadcast(&writer->changed);
	}
	pthread_mutex_unlock(&writer->mutex);
	if (has_room)
		return 0;
	count_batch(writer, batch, false);
	profile_batch_free(batch);
	return -ENOBUFS;
}

void store_writer_flush(struct store_writer *writer)
{
	pthread_mutex_lock(&writer->mutex);
	for (uint64_t awaited = writer->submitted; writer->finished < awaited;)
		pthread_cond_wait(&writer->changed, &writer->mutex);
	pthread_mutex_unlock(&writer->mutex);
}

struct store_counts store_writer_counts(struct store_writer *writer)
{
	pthread_mutex_lock(&writer->mutex);
	struct store_counts counts = writer->counts;
	pthread_mutex_unlock(&writer->mutex);
	return counts;
}
