/*
 * Fills a store from commands on standard input, one a line with tabs between the fields, and ships it.
 * `commit`, `status`, `configure` and the end of the input are each answered by a line of JSON.
 *
 *   store_fill DIR MAX_BYTES [DESTINATION...]
 *
 *   batch SECONDS  |  profile PID KEY=VALUE...  |  stack COUNT ROOT;LEAF  |  commit  |  status
 *   configure 0 DESTINATION...
 *
 * A destination is KIND=URL, and then KEY=VALUE for each further key, with '|' between them.
 */
#include <string.h>

#include "base/json_writer.h"
#include "base/text.h"
#include "ship/shipper.h"
#include "store/history.h"

struct filler {
	struct store_writer *writer;
	struct shipper *shipper;
	struct profile_batch *batch;
	struct labelled_profile *entry;
};

static void wake_shipper(void *context)
{
	shipper_wake(((struct filler *)context)->shipper);
}

static void ship_unstored(void *context, struct profile_batch *batch)
{
	shipper_take_unstored(((struct filler *)context)->shipper, batch);
}

static void write_status(struct json_writer *json, const struct ship_status *status)
{
	jw_begin_object(json);
	jw_string(jw_key(json, "name"), status->name);
	jw_int(jw_key(json, "sent"), status->counts.profiles_sent);
	jw_int(jw_key(json, "refused"), status->counts.profiles_refused);
	jw_int(jw_key(json, "too_old"), status->counts.profiles_too_old);
	jw_int(jw_key(json, "filtered"), status->counts.profiles_filtered);
	jw_int(jw_key(json, "missed"), status->counts.profiles_expired);
	jw_int(jw_key(json, "waiting"), status->counts.profiles_waiting);
	jw_int(jw_key(json, "failed"), status->counts.failed_requests);
	jw_int(jw_key(json, "lag"), status->lag_ns / SECOND_NS);
	jw_bool(jw_key(json, "idle"), status->idle);
	jw_bool(jw_key(json, "healthy"), status->healthy);
	jw_string(jw_key(json, "problem"), status->problem);
	jw_end_object(json);
}

static void print_counts(struct filler *filler)
{
	struct store_counts store = store_writer_counts(filler->writer);
	scoped(array) struct ship_statuses statuses = { 0 };
	scoped_value(buffer_done) struct buffer text = { 0 };
	struct json_writer json = { .out = &text };

	shipper_statuses(filler->shipper, &statuses);
	jw_begin_object(&json);
	jw_int(jw_key(&json, "stored"), store.profiles_stored);
	jw_int(jw_key(&json, "dropped"), store.profiles_dropped);
	jw_int(jw_key(&json, "expired"), store.profiles_expired);
	jw_begin_array(jw_key(&json, "destinations"));
	array_each(status, &statuses)
		write_status(&json, status);
	jw_end_array(&json);
	jw_end_object(&json);
	puts(buffer_text(&text));
	fflush(stdout);
}

static int add_destination(struct destinations *destinations, char *text, struct error *err)
{
	scoped_value(destination_done) struct destination destination = { 0 };
	int r = destination_set(&destination, "kind", strsep(&text, "="), err)
	                ?: destination_set(&destination, "url", strsep(&text, "|") ?: "", err);

	for (char *value; r == 0 && (value = strsep(&text, "|"));) {
		const char *key = strsep(&value, "=");

		r = destination_set(&destination, key, value ?: "", err);
	}
	return r ?: destination_finish(&destination, err) ?: destinations_add(destinations, &destination, err);
}

static bool configure(struct filler *filler, char *line)
{
	scoped_value(destinations_done) struct destinations destinations = { 0 };

	for (char *text; (text = strsep(&line, "\t"));)
		if (add_destination(&destinations, text, NULL) < 0)
			return false;
	return shipper_reconfigure(filler->shipper, &destinations, NULL) == 0;
}

static bool obey(struct filler *filler, char *line)
{
	const char *command = strsep(&line, "\t");
	int64_t number = strtoll(strsep(&line, "\t") ?: "", NULL, 10);

	if (text_equal(command, "batch") && !filler->batch) {
		filler->batch = batch_at(HISTORY_START_NS + number * SECOND_NS);
	} else if (text_equal(command, "profile") && filler->batch) {
		filler->entry = batch_add(filler->batch, NULL, number);
		for (char *value; (value = strsep(&line, "\t"));) {
			const char *key = strsep(&value, "=");

			labels_set(&filler->entry->labels, key, value);
		}
	} else if (text_equal(command, "stack") && filler->entry && line) {
		add_stack(filler->entry->profile, line, number, filler->entry->pid, filler->entry->pid,
		          "main");
	} else if (text_equal(command, "commit") && filler->batch) {
		filler->entry = NULL;
		store_writer_submit(filler->writer, take(filler->batch));
		store_writer_flush(filler->writer);
		print_counts(filler);
	} else if (text_equal(command, "status") ||
	           (text_equal(command, "configure") && configure(filler, line))) {
		print_counts(filler);
	} else {
		return false;
	}
	return true;
}

static int start(struct filler *filler, int argc, char **argv, struct error *err)
{
	scoped_value(destinations_done) struct destinations destinations = { 0 };

	if (argc < 3)
		return error_set(err, -EINVAL, "usage: store_fill DIR MAX_BYTES [DESTINATION...]");
	for (int i = 3; i < argc; i++)
		if (add_destination(&destinations, argv[i], err) < 0)
			return -EINVAL;

	struct store_settings settings = {
		argv[1], strtoull(argv[2], NULL, 10), FOREVER_NS, wake_shipper, filler, ship_unstored,
	};
	int r = store_writer_open(&settings, &filler->writer, err);
	return r < 0 ? r : shipper_start(argv[1], &destinations, &filler->shipper, err);
}

int main(int argc, char **argv)
{
	struct filler filler = { 0 };
	scoped(free) char *line = NULL;
	size_t capacity = 0;
	struct error err;
	int r = start(&filler, argc, argv, &err);

	while (r == 0 && getline(&line, &capacity, stdin) > 0) {
		line[strcspn(line, "\n")] = 0;
		if (!obey(&filler, line))
			r = error_set(&err, -EINVAL, "cannot obey '%s'", line);
	}
	if (r == 0) {
		shipper_stop(filler.shipper, SECOND_NS);
		print_counts(&filler);
	} else {
		fprintf(stderr, "%s\n", err.message);
	}
	profile_batch_free(filler.batch);
	store_writer_close(filler.writer);
	shipper_free(filler.shipper);
	return r < 0;
}
