#include "store/checks.h"
#include "store/totals.h"

#define STEP_NS (20 * MINUTE_NS)

enum {
	BATCHES = 10 /* three hours and a bit: three segments with roll-ups, and an open one */
};

static void fill(const char *dir)
{
	scoped(store_writer_close) struct store_writer *writer = open_writer(dir, 0);

	for (int i = 0; i < BATCHES; i++) {
		struct profile_batch *batch = batch_at(HISTORY_START_NS + i * STEP_NS);

		for (uint32_t pid = 10; pid <= 20; pid += 10) {
			struct labelled_profile *web = batch_add(batch, "web", pid);

			labels_set(&web->labels, "version", i < 5 ? "1" : "2");
			add_stack(web->profile, "main;accept", 1, pid, pid, "main");
			add_stack(web->profile, i % 2 ? "worker;parse" : "worker;render", 3, pid, pid + 1,
			          "worker");
		}

		struct profile *short_lived = batch_add(batch, "cron", 0)->profile;
		add_stack(short_lived, "main;exec", 2, 1000 + i, 1000 + i, "sh");
		add_stack(short_lived, "main;exec", 5, 2000 + i, 2000 + i, "sh");
		commit(writer, batch);
	}
}

static int make_stores(void **state)
{
	fill("rolled");
	fill("raw");
	assert_int_equal(run_sql("rolled/profiles.db", "SELECT count(DISTINCT segment) FROM rollups"), 3);
	run_sql("raw/profiles.db", "DELETE FROM rollups; UPDATE segments SET rollup_state = 0");
	return 0;
}

static struct selection select_by(const char *matcher, int first_batch, int end_batch)
{
	struct selection selection = { HISTORY_START_NS + first_batch * STEP_NS,
		                       HISTORY_START_NS + end_batch * STEP_NS };

	if (matcher)
		must(selection_add_matcher(&selection, matcher, &err));
	return selection;
}

static void test_sums_are_right_with_and_without_rollups(void **state)
{
	static const struct {
		const char *matcher;
		int first_batch, end_batch;
		int64_t samples;
	} cases[] = {
		{ NULL, 0, 10, 150 },
		{ NULL, 2, 7, 75 },
		{ NULL, 3, 6, 45 },
		{ "service_name=web", 0, 10, 80 },
		{ "service_name=\"web\"", 0, 10, 80 },
		{ "service_name!=web", 0, 10, 70 },
		{ "service_name=~c.*|we", 0, 10, 70 },
		{ "service_name!~c.*", 0, 10, 80 },
		{ "version=", 0, 10, 70 },
		{ "version=2", 0, 10, 40 },
		{ "thread=worker", 0, 10, 60 },
		{ "thread!~w.*", 1, 10, 81 },
		{ "pid=20", 0, 10, 40 },
		{ "pid=2004", 0, 10, 5 },
		{ "pid!=10", 0, 10, 110 },
		{ "tid=11", 0, 10, 30 },
		{ "tid=~1.*", 0, 10, 60 },
	};
	static const char *const keys[] = { "service_name", "thread", "pid" };
	const struct kept_labels kept[] = { { 0 }, { keys, 2 }, { keys, 3 }, { .all = true } };
	scoped(store_reader_close) struct store_reader *rolled = open_reader("rolled"),
						       *raw = open_reader("raw");

	for (size_t i = 0; i < COUNT_OF(cases) * COUNT_OF(kept); i++) {
		typeof(*cases) *c = &cases[i / COUNT_OF(kept)];
		scoped_value(selection_done) struct selection selection =
			select_by(c->matcher, c->first_batch, c->end_batch);
		scoped(profile_free) struct profile *quick = NULL, *slow = NULL;
		scoped_value(store_totals_done) struct store_totals totals = { 0 };

		must(store_aggregate(rolled, &selection, &kept[i % COUNT_OF(kept)], &quick, &err));
		must(store_aggregate(raw, &selection, &kept[i % COUNT_OF(kept)], &slow, &err));
		must(store_totals(rolled, &selection, &(struct totals_request){ "samples" }, &totals, &err));
		assert_int_equal(profile_total(quick, 0), c->samples);
		assert_int_equal(profile_total(quick, 1), c->samples * HISTORY_PERIOD_NS);
		assert_int_equal(totals.all.total, c->samples);

		/* Samples of a roll-up have no times of their own, so a sum may span more than they do. */
		quick->time_ns = slow->time_ns;
		quick->duration_ns = slow->duration_ns;

		scoped(free) char *expected = profile_as_text(slow);
		assert_profile_is(quick, expected);
	}
}

/* Each hour numbers its frames in another order, and some stacks differ only in their order or depth. */
static void test_stacks_are_told_apart_across_segments(void **state)
{
	static const char *const stacks[] = { "a;b", "b;a", "a", "a;a", "a;b;a", "b" };
	scoped(store_writer_close) struct store_writer *writer = open_writer("shuffled", 0);
	scoped(profile_free) struct profile *sum = NULL;
	const size_t count = COUNT_OF(stacks);

	for (size_t hour = 0; hour < count; hour++) {
		struct profile_batch *batch = batch_at(HISTORY_START_NS + (int64_t)hour * HOUR_NS);
		struct profile *profile = batch_add(batch, "web", 1)->profile;

		for (size_t i = 0; i < count; i++)
			add_stack(profile, stacks[(hour + i) % count], 1 << (hour + i) % count, 1, 1, "main");
		commit(writer, batch);
	}

	scoped(store_reader_close) struct store_reader *reader = open_reader("shuffled");
	must(store_aggregate(reader, NULL, NULL, &sum, &err));
	assert_int_equal(sum->duration_ns, (count - 1) * HOUR_NS + HISTORY_INTERVAL_NS);
	assert_int_equal(profile_sample_count(sum), count);

	int64_t seen = 0;
	for (uint32_t id = 1; id <= count; id++)
		seen |= profile_values(sum, id)[0] / (int64_t)count;
	assert_int_equal(seen, (1 << count) - 1);
	assert_int_equal(profile_total(sum, 0), seen * count);
}

static void test_a_sum_carries_the_kept_labels(void **state)
{
	scoped(store_reader_close) struct store_reader *reader = open_reader("rolled");
	scoped_value(selection_done) struct selection selection = select_by("thread=main", 0, 10);
	scoped(profile_free) struct profile *sum = NULL;

	must(store_aggregate(reader, &selection, &(struct kept_labels){ (const char *[]){ "version" }, 1 },
	                     &sum, &err));
	assert_profile_is(sum,
	                  "at 1776888000000000000 for 10810000000000 every 52631578 cpu/nanoseconds default :"
	                  " samples/count cpu/nanoseconds\n"
	                  "sample version=1 10,526315780 | 0 +0 accept(,,0):0:0 | 0 +0 main(,,0):0:0\n"
	                  "sample version=2 10,526315780 | 0 +0 accept(,,0):0:0 | 0 +0 main(,,0):0:0\n");
}

static void test_totals_by_service_and_over_time(void **state)
{
	scoped(store_reader_close) struct store_reader *reader = open_reader("rolled");
	scoped_value(store_totals_done) struct store_totals totals = { 0 };
	struct totals_request request = { .keys = (const char *[]){ "service_name" },
		                          .key_count = 1,
		                          .step_ns = 2 * STEP_NS,
		                          .steps_per_group = true };

	must(store_totals(reader, NULL, &request, &totals, &err));
	assert_string_equal(totals.unit, "nanoseconds");
	assert_int_equal(totals.groups.count, 2);
	assert_string_equal(labels_get(&totals.groups.items[0].labels, "service_name"), "web");
	assert_int_equal(totals.groups.items[0].profile_count, 2 * BATCHES);
	assert_int_equal(totals.step_count, BATCHES / 2);
	for (size_t i = 0; i < totals.step_count; i++) {
		assert_int_equal(totals.all.steps[i], 30 * HISTORY_PERIOD_NS);
		assert_int_equal(totals.groups.items[1].steps[i], 14 * HISTORY_PERIOD_NS);
	}

	store_totals_done(&totals);
	must(store_totals(reader, NULL, &(struct totals_request){ .per_instance = true }, &totals, &err));
	assert_int_equal(totals.groups.count, 5); /* cron, and two processes in two versions */
	assert_int_equal(totals.groups.items[4].pid, 20);

	store_totals_done(&totals);
	must_fail(store_totals(reader, NULL, &(struct totals_request){ "bytes" }, &totals, &err), -EINVAL,
	          "no sample type");
	must_fail(store_totals(reader, NULL, &(struct totals_request){ .step_ns = 1 }, &totals, &err),
	          -EINVAL, "steps");
}

static void assert_names_are(struct store_names *names, const char *expected)
{
	scoped_value(buffer_done) struct buffer text = { 0 };

	array_each(name, names)
		buffer_printf(&text, "%s ", *name);
	assert_string_equal(buffer_text(&text), expected);
	store_names_done(names);
}

static void test_names(void **state)
{
	scoped(store_reader_close) struct store_reader *reader = open_reader("rolled");
	scoped_value(selection_done) struct selection web = select_by("service_name=web", 0, 3);
	struct store_names names = { 0 };

	must(store_types(reader, NULL, &names, &err));
	assert_names_are(&names, "cpu ");
	must(store_label_keys(reader, NULL, &names, &err));
	assert_names_are(&names, "pid service_name thread tid version ");
	must(store_label_values(reader, NULL, "thread", &names, &err));
	assert_names_are(&names, "main sh worker ");
	must(store_label_values(reader, &web, "tid", &names, &err));
	assert_names_are(&names, "10 11 20 21 ");
	must(store_label_values(reader, &web, "version", &names, &err));
	assert_names_are(&names, "1 ");
}

static void test_pages_cover_the_selection_once(void **state)
{
	scoped(store_reader_close) struct store_reader *reader = open_reader("rolled"),
						       *other = open_reader("raw");
	scoped_value(selection_done) struct selection selection = select_by("thread=sh", 0, 10);
	char token[STORE_TOKEN_SIZE] = "";
	int64_t seen = 0, pages = 0;

	do {
		scoped_value(store_page_done) struct store_page page = { 0 }, foreign = { 0 };

		must(store_list(reader, &selection, token, 5, &page, &err));
		array_each(entry, &page.entries)
			assert_int_equal(entry->sequence, 3 * ++seen);
		if (pages++)
			must_fail(store_list(other, NULL, token, 5, &foreign, &err), -EINVAL, "page token");
		memcpy(token, page.next_token, sizeof(token));
	} while (*token);
	assert_int_equal(seen, BATCHES);
	assert_int_equal(pages, 2);
}

static void test_bad_selections(void **state)
{
	scoped(store_reader_close) struct store_reader *reader = open_reader("rolled");
	scoped_value(selection_done) struct selection selection =
		select_by("service_name=' OR 1=1 --", 0, 10);
	struct profile *sum = NULL;

	must_fail(store_aggregate(reader, &selection, NULL, &sum, &err), -ENODATA, "no stored profile");
	must_fail(store_load(reader, 31, NULL, NULL, &sum, &err), -ENOENT, "no profile 31");
	must_fail(selection_add_matcher(&selection, "web", &err), -EINVAL, "KEY=VALUE");
	must_fail(selection_add_matcher(&selection, "=web", &err), -EINVAL, "KEY=VALUE");
	must_fail(selection_add_matcher(&selection, "a=~(", &err), -EINVAL, "(");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_sums_are_right_with_and_without_rollups),
		cmocka_unit_test(test_stacks_are_told_apart_across_segments),
		cmocka_unit_test(test_a_sum_carries_the_kept_labels),
		cmocka_unit_test(test_totals_by_service_and_over_time),
		cmocka_unit_test(test_names),
		cmocka_unit_test(test_pages_cover_the_selection_once),
		cmocka_unit_test(test_bad_selections),
	};

	return cmocka_run_group_tests(tests, make_stores, NULL);
}
