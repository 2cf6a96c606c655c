/*
 * Makes a store with known history out of pprof files: store_import DIR [KEY=VALUE...] <LINES
 * A line has, between tabs: START_NS DURATION_NS TYPE PID FILE KEY=VALUE...
 * The arguments are the keys of a destination: it then gets the profiles, and its counts are printed.
 */
#include <err.h>
#include <inttypes.h>

#include "base/text.h"
#include "profile/pprof.h"
#include "ship/shipper.h"
#include "store/writer.h"

static const char *next_field(char **line)
{
	const char *field = strsep(line, "\t");

	if (!field)
		errx(EXIT_FAILURE, "a line is too short");
	return field;
}

/* A batch borrows its types. */
static const char *lasting_type(const char *text)
{
	static const char *const types[] = { "cpu",   "wall",  "offcpu",    "heap",
		                             "mutex", "block", "goroutine", "calls" };

	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (text_equal(types[i], text))
			return types[i];
	errx(EXIT_FAILURE, "unknown type %s", text);
}

static struct labelled_profile parse_line(char *line)
{
	int64_t time_ns = strtoll(next_field(&line), NULL, 10);
	int64_t duration_ns = strtoll(next_field(&line), NULL, 10);
	struct labelled_profile entry = { .type = lasting_type(next_field(&line)) };
	struct error error;

	entry.pid = strtoul(next_field(&line), NULL, 10);
	if (pprof_read_file(next_field(&line), &entry.profile, &error) < 0)
		errx(EXIT_FAILURE, "%s", error.message);
	entry.profile->time_ns = time_ns;
	entry.profile->duration_ns = duration_ns;
	for (char *label; (label = strsep(&line, "\t"));) {
		const char *key = strsep(&label, "=");

		if (labels_set(&entry.labels, key, label) < 0)
			errx(EXIT_FAILURE, "out of memory");
	}
	return entry;
}

static void commit(struct store_writer *writer, struct profile_batch *batch)
{
	if (batch && store_writer_submit(writer, batch) < 0)
		errx(EXIT_FAILURE, "a batch was dropped");
	store_writer_flush(writer);
}

static struct shipper *start_shipper(const char *dir, char **pairs)
{
	scoped_value(destinations_done) struct destinations destinations = { 0 };
	struct destination destination = { 0 };
	struct shipper *shipper = NULL;
	struct error error;
	int r = 0;

	for (; r == 0 && *pairs; pairs++) {
		const char *key = strsep(pairs, "=");

		r = destination_set(&destination, key, *pairs ?: "", &error);
	}
	if (r < 0 || destination_finish(&destination, &error) < 0 ||
	    destinations_add(&destinations, &destination, &error) < 0 ||
	    shipper_start(dir, &destinations, &shipper, &error) < 0)
		errx(EXIT_FAILURE, "%s", error.message);
	return shipper;
}

static struct ship_counts counts_of(struct shipper *shipper)
{
	scoped(array) struct ship_statuses statuses = { 0 };

	if (shipper_statuses(shipper, &statuses) < 0 || !statuses.count)
		errx(EXIT_FAILURE, "the destination has no status");
	return statuses.items[0].counts;
}

static void ship_all(struct shipper *shipper, uint64_t profiles)
{
	struct ship_counts counts = { 0 };

	shipper_wake(shipper);
	while (counts.profiles_sent + counts.profiles_refused + counts.profiles_too_old +
	               counts.profiles_filtered <
	       profiles) {
		usleep(5000);
		counts = counts_of(shipper);
	}
	printf("sent=%" PRIu64 " refused=%" PRIu64 " too_old=%" PRIu64 " filtered=%" PRIu64 "\n",
	       counts.profiles_sent, counts.profiles_refused, counts.profiles_too_old,
	       counts.profiles_filtered);
}

int main(int argc, char **argv)
{
	scoped(store_writer_close) struct store_writer *writer = NULL;
	scoped(free) char *line = NULL;
	struct profile_batch *batch = NULL;
	struct error error = { "usage: store_import DIR [KEY=VALUE...] <LINES" };

	if (argc < 2 || store_writer_open(&(struct store_settings){ .dir = argv[1] }, &writer, &error) < 0)
		errx(EXIT_FAILURE, "%s", error.message);

	scoped(shipper_free) struct shipper *shipper = argc > 2 ? start_shipper(argv[1], argv + 2) : NULL;
	uint64_t profiles = 0;
	for (size_t size = 0; getline(&line, &size, stdin) > 0; profiles++) {
		line[strcspn(line, "\n")] = '\0';

		struct labelled_profile entry = parse_line(line);
		if (batch && batch->time_ns != entry.profile->time_ns)
			commit(writer, take(batch));
		if (!batch)
			batch = calloc(1, sizeof(*batch));
		if (!batch || array_push(&batch->profiles, entry) < 0)
			errx(EXIT_FAILURE, "out of memory");
		batch->time_ns = entry.profile->time_ns;
		batch->duration_ns = entry.profile->duration_ns;
	}
	commit(writer, batch);
	if (shipper)
		ship_all(shipper, profiles);
	return EXIT_SUCCESS;
}
