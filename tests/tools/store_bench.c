/*
 * For tests/bench/store.py. Prints its figures as JSON.
 *
 *   store_bench fill DIR START_SECONDS INTERVALS PROCESSES FILE...   intervals drawn from the files' samples
 *   store_bench query DIR FROM_SECONDS TO_SECONDS [MATCHER]
 */
#include <inttypes.h>
#include <sys/resource.h>

#include "base/text.h"
#include "profile/merge.h"
#include "profile/pprof.h"
#include "store/history.h"
#include "store/totals.h"

enum {
	SAMPLES_PER_PROFILE = 190, /* a busy CPU at 19 Hz */
	MEASURE_EVERY = 20,        /* intervals whose size as files is measured */
};

struct recording {
	const char *name;
	struct profile *profile;
	ARRAY(uint32_t) draws; /* each sample as often as it was taken */
};

static struct error err;

static void check(int result)
{
	if (result >= 0)
		return;
	fprintf(stderr, "store_bench: %s\n", *err.message ? err.message : strerror(-result));
	exit(EXIT_FAILURE);
}

static int64_t number(const char *text)
{
	return strtoll(text, NULL, 10);
}

static void read_recording(struct recording *recording, const char *path)
{
	recording->name = path_base_name(path);
	check(pprof_read_file(path, &recording->profile, &err));
	for (uint32_t id = 1; id <= profile_sample_count(recording->profile); id++)
		for (int64_t i = 0; i < profile_values(recording->profile, id)[0]; i++)
			check(array_push(&recording->draws, id));
	check(recording->draws.count ? 0 : -ENODATA);
}

static void draw_profile(struct profile_batch *batch, const struct recording *recording, uint32_t pid)
{
	struct profile *profile = batch_add(batch, recording->name, pid)->profile;
	scoped_value(profile_copier_done) struct profile_copier copier = { 0 };
	uint32_t name = profile_add_string(profile, recording->name);
	struct profile_label labels[] = {
		{ profile_add_string(profile, "pid"), .number = pid },
		{ profile_add_string(profile, "tid"), .number = pid },
		{ profile_add_string(profile, "comm"), name },
		{ profile_add_string(profile, "thread"), name },
	};
	uint32_t set = profile_add_labels(profile, labels, COUNT_OF(labels));

	profile_copier_init(&copier, profile, recording->profile);
	for (int i = 0; i < SAMPLES_PER_PROFILE; i++) {
		uint32_t sample = recording->draws.items[random() % recording->draws.count];
		uint32_t stack =
			profile_copy_stack(&copier, profile_sample(recording->profile, sample)->stack);

		profile_add_sample(profile, (struct profile_sample){ stack, set },
		                   (int64_t[]){ 1, HISTORY_PERIOD_NS });
	}
}

static uint64_t size_as_files(const struct profile_batch *batch)
{
	scoped_value(buffer_done) struct buffer files = { 0 };

	array_each(entry, &batch->profiles)
		check(pprof_encode(entry->profile, PPROF_GZIP, &files, &err));
	return files.size;
}

static void fill(const char *dir, int64_t start_ns, int64_t intervals, int64_t processes, char **paths,
                 int count)
{
	scoped(free) struct recording *recordings = calloc(count, sizeof(*recordings));
	scoped(store_writer_close) struct store_writer *writer = NULL;
	uint64_t file_bytes = 0, measured = 0;

	check(recordings ? 0 : -ENOMEM);
	for (int i = 0; i < count; i++)
		read_recording(&recordings[i], paths[i]);
	check(store_writer_open(&(struct store_settings){ .dir = dir, .max_bytes = 100 * GIB }, &writer,
	                        &err));
	for (int64_t interval = 0; interval < intervals; interval++) {
		struct profile_batch *batch = batch_at(start_ns + interval * HISTORY_INTERVAL_NS);

		for (int64_t i = 0; i < processes; i++)
			draw_profile(batch, &recordings[i % count], 1000 + i);
		if (interval % MEASURE_EVERY == 0) {
			file_bytes += size_as_files(batch);
			measured++;
		}
		store_writer_flush(writer);
		check(store_writer_submit(writer, batch));
	}
	printf("{\"file_bytes\": %" PRIu64 "}\n", measured ? file_bytes * intervals / measured : 0);
	for (int i = 0; i < count; i++) {
		profile_free(recordings[i].profile);
		array_done(&recordings[i].draws);
	}
}

/* From a reader that has nothing cached. */
static void query(const char *dir, int64_t from_ns, int64_t to_ns, const char *matcher)
{
	scoped_value(selection_done) struct selection selection = { from_ns, to_ns };
	scoped_value(store_totals_done) struct store_totals totals = { 0 };
	scoped(store_reader_close) struct store_reader *reader = NULL;
	scoped(profile_free) struct profile *sum = NULL;
	int64_t start_ns = monotonic_ns(), start_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	check(matcher ? selection_add_matcher(&selection, matcher, &err) : 0);
	check(store_reader_open(dir, &reader, &err));
	check(store_aggregate(reader, &selection, NULL, &sum, &err));

	int64_t summed_ns = monotonic_ns(), cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
	struct totals_request request = { .per_instance = true, .step_ns = (to_ns - from_ns) / 360 };
	struct rusage usage;
	check(store_totals(reader, &selection, &request, &totals, &err));
	getrusage(RUSAGE_SELF, &usage);
	printf("{\"sum_s\": %.3f, \"sum_cpu_s\": %.3f, \"totals_s\": %.3f, \"samples\": %" PRId64
	       ", \"stacks\": %u, \"peak_mib\": %ld}\n",
	       (summed_ns - start_ns) / 1e9, cpu_ns / 1e9, (monotonic_ns() - summed_ns) / 1e9,
	       profile_total(sum, 0), profile_stack_count(sum), usage.ru_maxrss / 1024);
}

int main(int argc, char **argv)
{
	if (argc >= 7 && text_equal(argv[1], "fill"))
		fill(argv[2], number(argv[3]) * SECOND_NS, number(argv[4]), number(argv[5]), argv + 6,
		     argc - 6);
	else if (argc >= 5 && text_equal(argv[1], "query"))
		query(argv[2], number(argv[3]) * SECOND_NS, number(argv[4]) * SECOND_NS, argv[5]);
	else
		check(error_set(&err, -EINVAL, "see the top of store_bench.c for usage"));
	return EXIT_SUCCESS;
}
