/*
 * Makes a store with known history out of pprof files: store_import DIR <LINES
 * A line has, between tabs: START_NS DURATION_NS TYPE PID FILE KEY=VALUE...
 */
#include <err.h>

#include "base/text.h"
#include "profile/pprof.h"
#include "store/writer.h"

static const char *next_field(char **line)
{
	const char *field = strsep(line, "\t");

	if (!field)
		errx(EXIT_FAILURE, "a line is too short");
	return field;
}

static struct labelled_profile parse_line(char *line)
{
	int64_t time_ns = strtoll(next_field(&line), NULL, 10);
	int64_t duration_ns = strtoll(next_field(&line), NULL, 10);
	struct labelled_profile entry = { .type = text_equal(next_field(&line), "wall") ? "wall" : "cpu" };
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

int main(int argc, char **argv)
{
	scoped(store_writer_close) struct store_writer *writer = NULL;
	scoped(free) char *line = NULL;
	struct profile_batch *batch = NULL;
	struct error error = { "usage: store_import DIR <LINES" };

	if (argc != 2 || store_writer_open(&(struct store_settings){ .dir = argv[1] }, &writer, &error) < 0)
		errx(EXIT_FAILURE, "%s", error.message);
	for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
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
	return EXIT_SUCCESS;
}
