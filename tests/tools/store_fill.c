/*
 * Fills a store from commands on standard input, one a line with tabs between the fields, and ships it.
 * Each commit is answered by a line of counts, as is the end of the input.
 *
 *   store_fill DIR MAX_BYTES [KIND=URL...]
 *
 *   batch SECONDS  |  profile PID KEY=VALUE...  |  stack COUNT ROOT;LEAF  |  commit
 */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "ship/shipper.h"
#include "store/history.h"

struct filler {
	struct store_writer *writer;
	struct shipper *shipper;
	size_t destination_count;
	struct profile_batch *batch;
	struct labelled_profile *entry;
};

static void wake_shipper(void *context)
{
	shipper_wake(((struct filler *)context)->shipper);
}

static void print_counts(struct filler *filler)
{
	struct store_counts store = store_writer_counts(filler->writer);
	struct ship_counts ship =
		filler->destination_count ? shipper_counts(filler->shipper, 0) : (struct ship_counts){ 0 };

	printf("stored=%" PRIu64 " dropped=%" PRIu64 " expired=%" PRIu64 " sent=%" PRIu64 " refused=%" PRIu64
	       " missed=%" PRIu64 " waiting=%" PRIu64 "\n",
	       store.profiles_stored, store.profiles_dropped, store.profiles_expired, ship.profiles_sent,
	       ship.profiles_refused, ship.profiles_expired, ship.profiles_waiting);
	fflush(stdout);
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
	} else {
		return false;
	}
	return true;
}

static int start(struct filler *filler, int argc, char **argv, struct error *err)
{
	struct destination destinations[4];

	if (argc < 3 || argc > 3 + (int)COUNT_OF(destinations))
		return error_set(err, -EINVAL, "usage: store_fill DIR MAX_BYTES [KIND=URL...]");
	for (int i = 3; i < argc; i++)
		if (destination_parse(argv[i], &destinations[filler->destination_count++], err) < 0)
			return -EINVAL;

	struct store_settings settings = { argv[1], strtoull(argv[2], NULL, 10), FOREVER_NS, wake_shipper,
		                           filler };
	int r = store_writer_open(&settings, &filler->writer, err);
	return r < 0 ? r
	             : shipper_start(argv[1], destinations, filler->destination_count, &filler->shipper, err);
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
