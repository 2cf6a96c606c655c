#include <sys/stat.h>

#include "base/log.h"
#include "store/block.h"
#include "store/checks.h"

/* What the first release wrote. It never changes, and nor does what it must read as. */
__asm__(".pushsection .rodata\n"
        "format_1_sql: .incbin \"tests/compatibility/store_format_1.sql\"\n"
        ".byte 0\n"
        ".popsection");
extern const char format_1_sql[];

static const char format_1_second_profile[] =
	"at 1776888000000000000 for 10000000000 every 524288 space/bytes default alloc_space:"
	" alloc_objects/count alloc_space/bytes growth/bytes\n"
	"comment 3 samples were dropped\n"
	"mapping /opt/café 00ff17 55aa00000000+5000 from 2000 flags 15 main\n"
	"mapping [kernel.kallsyms]  ffffffff81000000+1000000 from 0 flags 1\n"
	"sample 0,3377699720527872,0 | 2 +7f0000001000 Hot.loop(,,0):7:0 | 3 +0 Job.run(,,0):7:0"
	" | 4 +0 [truncated: depth](,,0):7:0\n"
	"sample bytes=-48bytes thread=worker 2,96,-5 | 1 [kernel.kallsyms]+10 clear_page(,,0):7:0"
	" | 0 /opt/café+123 inlined(,,0):3:9 ns::run(_ZN2ns3runEv,run.cc,40):44:2 | 0 /opt/café+456"
	" | 2 +7f0000001000 Hot.loop(,,0):7:0 | 3 +0 Job.run(,,0):7:0 | 4 +0 [truncated: depth](,,0):7:0\n"
	"sample bytes=-48bytes thread=worker 4,48,1\n";

static void add_everything(struct profile_batch *batch, uint32_t pid, uint64_t program_start)
{
	struct labelled_profile *entry = batch_add(batch, "shop", pid);

	profile_free(entry->profile);
	entry->profile = profile_with_everything(program_start);
	entry->type = "heap";
	labels_set(&entry->labels, "zone", "north");
}

static void fill(const char *dir)
{
	scoped(store_writer_close) struct store_writer *writer = open_writer(dir, 0);
	const int64_t times[] = { 0, HISTORY_INTERVAL_NS, HOUR_NS };

	for (size_t i = 0; i < COUNT_OF(times); i++) {
		struct profile_batch *batch = batch_at(HISTORY_START_NS + times[i]);

		add_everything(batch, 7, 0x400000);
		add_everything(batch, 8, 0x55aa00000000);
		add_stack(batch_add(batch, "cron", 0)->profile, i ? "main;later" : "main;exec", 3, 9, 9,
		          "sh");
		commit(writer, batch);
	}
}

static void test_a_profile_comes_back_as_it_went_in(void **state)
{
	fill("fresh");

	scoped(store_reader_close) struct store_reader *reader = open_reader("fresh");
	scoped(profile_free) struct profile *original = profile_with_everything(0x55aa00000000),
					    *loaded = NULL;
	scoped_value(store_entry_done) struct store_entry entry = { 0 };

	original->time_ns = HISTORY_START_NS + HOUR_NS;
	original->duration_ns = HISTORY_INTERVAL_NS;

	scoped(free) char *expected = profile_as_text(original);
	must(store_load(reader, 8, NULL, &entry, &loaded, &err));
	assert_profile_is(loaded, expected);
	assert_string_equal(entry.type, "heap");
	assert_int_equal(entry.process_start_ns, HISTORY_START_NS - 8);
	assert_int_equal(entry.total, profile_total(original, 1));
	must_fail(store_aggregate(reader, NULL, NULL, &loaded, &err), -EINVAL,
	          "heap and cpu profiles cannot be merged");
}

static void test_format_1_is_read_and_written_on(void **state)
{
	assert_int_equal(mkdir("old", 0700), 0);
	run_sql("old/profiles.db", format_1_sql);

	scoped(store_reader_close) struct store_reader *reader = open_reader("old");
	scoped(profile_free) struct profile *loaded = NULL, *sum = NULL;
	scoped_value(store_entry_done) struct store_entry entry = { 0 };
	struct selection heap = { .types = "heap" };

	must(store_load(reader, 2, NULL, &entry, &loaded, &err));
	assert_profile_is(loaded, format_1_second_profile);
	assert_string_equal(labels_get(&entry.labels, "zone"), "north");
	assert_int_equal(entry.pid, 8);

	fill("old");
	must(store_aggregate(reader, &heap, NULL, &sum, &err));
	assert_int_equal(profile_total(sum, 0), 2 * 6 * 6);
	assert_int_equal(profile_total(sum, 2), 2 * 6 * -4);
	assert_int_equal(run_sql("old/profiles.db", "SELECT max(sequence) FROM profiles"), 18);
}

static int64_t cpu_samples(const char *dir)
{
	scoped(store_reader_close) struct store_reader *reader = open_reader(dir);
	scoped(profile_free) struct profile *sum = NULL;

	must(store_aggregate(reader, &(struct selection){ .types = "cpu" }, NULL, &sum, &err));
	return profile_total(sum, 0);
}

static void test_damage_costs_only_what_it_hits(void **state)
{
	fill("damaged");
	run_sql("damaged/profiles.db", "UPDATE rollups SET body = substr(body, 1, length(body) - 1)");
	assert_int_equal(cpu_samples("damaged"), 9);
	run_sql("damaged/profiles.db",
	        "UPDATE dictionaries SET frames = x'00' WHERE segment = 1 AND part = 2");
	assert_int_equal(cpu_samples("damaged"), 6);
	run_sql("damaged/profiles.db", "UPDATE profiles SET body = 'text' WHERE sequence = 3");
	assert_int_equal(cpu_samples("damaged"), 3);

	scoped(store_reader_close) struct store_reader *reader = open_reader("damaged");
	struct profile *profile = NULL;
	must_fail(store_load(reader, 3, NULL, NULL, &profile, &err), -EBADMSG, "damaged");
}

static void read_everything(const char *dir)
{
	scoped(store_reader_close) struct store_reader *reader = open_reader(dir);
	scoped(profile_free) struct profile *one = NULL, *sum = NULL;
	struct error err;
	int loaded = store_load(reader, 1, NULL, NULL, &one, &err);
	int summed = store_aggregate(reader, &(struct selection){ .types = "heap" },
	                             &(struct kept_labels){ .all = true }, &sum, &err);

	assert_true(loaded == 0 || loaded == -EBADMSG);
	assert_true(summed == 0 || summed == -ENODATA);
	free(one ? profile_as_text(one) : NULL);
	free(sum ? profile_as_text(sum) : NULL);
}

/* Changes each byte of a block in turn, under a checksum that is right. */
static void mutate_block(sqlite3 *db, const char *table, const char *column)
{
	scoped_value(block_codec_done) struct block_codec codec = { 0 };
	scoped_value(buffer_done) struct buffer plain = { 0 }, block = { 0 };
	sqlite3_stmt *statement = NULL;
	char sql[128];

	snprintf(sql, sizeof(sql), "SELECT %s FROM %s WHERE rowid = 1", column, table);
	sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
	assert_int_equal(sqlite3_step(statement), SQLITE_ROW);

	const void *bytes = sqlite3_column_blob(statement, 0);
	must(block_decompress(&codec, cursor_over(bytes, sqlite3_column_bytes(statement, 0)), &plain));
	sqlite3_finalize(statement);

	snprintf(sql, sizeof(sql), "UPDATE %s SET %s = ? WHERE rowid = 1", table, column);
	sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
	for (size_t i = 0; i < 3 * plain.size; i++) {
		plain.bytes[i / 3] ^=
			(uint8_t[]){ 0x21, 0xa0, 0x81 }[i % 3]; /* the third restores the byte */
		must(block_compress(&codec, &plain, &block));
		sqlite3_bind_blob(statement, 1, block.bytes, block.size, SQLITE_STATIC);
		assert_int_equal(sqlite3_step(statement), SQLITE_DONE);
		sqlite3_reset(statement);
		if (i % 3 < 2)
			read_everything("mutated");
	}
	sqlite3_finalize(statement);
}

static void test_any_wrong_byte_is_survived(void **state)
{
	sqlite3 *db = NULL;

	fill("mutated");
	assert_int_equal(sqlite3_open("mutated/profiles.db", &db), SQLITE_OK);
	sqlite3_exec(db, "PRAGMA synchronous = OFF", NULL, NULL, NULL);
	mutate_block(db, "profiles", "body");
	mutate_block(db, "dictionaries", "strings");
	mutate_block(db, "dictionaries", "frames");
	mutate_block(db, "rollups", "body");
	sqlite3_close(db);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_profile_comes_back_as_it_went_in),
		cmocka_unit_test(test_format_1_is_read_and_written_on),
		cmocka_unit_test(test_damage_costs_only_what_it_hits),
		cmocka_unit_test(test_any_wrong_byte_is_survived),
	};

	log_set_level(LOG_LEVEL_ERROR);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
