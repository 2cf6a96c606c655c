#include "unit.h"

#include <string.h>

#include "base/gzip.h"
#include "profile/merge.h"
#include "profile/pprof.h"
#include "profile/sketch.h"
#include "view/file_writers.h"

/* Pieces of protobuf: the strings "" and "a", and the sample type a/a. */
#define HEAD "\062\0\062\1a\012\4\010\1\020\1"

#define EXAMPLE_SAMPLES "main,read,k:sys_read 1 10 pid=0 comm=app\nmain -2 -20\n 3 30\n"

static void encode_example(enum pprof_compression compression, struct buffer *out)
{
	scoped(profile_free) struct profile *profile = sketch_cpu("nanoseconds");
	struct profile_label labels[2];
	struct profile_mapping unused = { .size = 4096, .path = profile_add_string(profile, "/bin/main") };

	labels[0] = sketch_label(profile, "pid", NULL, 0);
	labels[1] = sketch_label(profile, "comm", "app", 0);
	sketch_sample(profile, "main,read,k:sys_read", profile_add_labels(profile, labels, 2), 1, 10);
	sketch_sample(profile, "main", 0, -2, -20);
	sketch_sample(profile, "", 0, 3, 30);
	profile->main_mapping = profile_add_mapping(profile, &unused);
	profile->time_ns = 1700000000000000000, profile->duration_ns = 5, profile->period = 10;
	profile->default_type = profile->types[0].type;
	profile_add_comment(profile, "a note");
	assert_int_equal(pprof_encode(profile, compression, out, NULL), 0);
}

static void assert_refused(const void *bytes, size_t size, int code, const char *cause)
{
	struct profile *profile = NULL;
	struct error err;

	assert_int_equal(pprof_decode(bytes, size, &profile, &err), code);
	if (!strstr(err.message, cause))
		fail_msg("'%s' lacks '%s'", err.message, cause);
}

#define assert_bad(literal, cause) assert_refused((literal), sizeof(literal) - 1, -EBADMSG, (cause))

static void everything_survives_a_round_trip(void **state)
{
	for (enum pprof_compression compression = PPROF_BARE; compression <= PPROF_GZIP; compression++) {
		scoped_value(buffer_done) struct buffer file = { 0 };
		scoped(profile_free) struct profile *profile = NULL;

		encode_example(compression, &file);
		assert_int_equal(gzip_has_magic(file.bytes, file.size), compression != PPROF_BARE);
		assert_int_equal(pprof_decode(file.bytes, file.size, &profile, NULL), 0);
		assert_samples(profile, EXAMPLE_SAMPLES);
		assert_string_equal(profile_string(profile, profile_mapping(profile, 1)->path), "/bin/main");
		assert_string_equal(profile_string(profile, profile->default_type), "samples");
		assert_string_equal(profile_string(profile, profile->comments.items[0]), "a note");
		assert_int_equal(profile->time_ns, 1700000000000000000);
		assert_int_equal(profile->duration_ns, 5);
		assert_int_equal(profile->period, 10);

		const struct profile_location *root = profile_location(profile, 1);
		assert_int_equal(profile_mapping(profile, root->mapping)->start + root->offset, 0x400004);
		assert_int_equal(profile_mapping(profile, root->mapping)->flags, MAPPING_HAS_FUNCTIONS);
	}
}

static void frames_without_a_file_keep_their_kind(void **state)
{
	static const enum frame_kind kinds[] = { FRAME_INTERPRETED, FRAME_MARKER, FRAME_JIT };
	scoped(profile_free) struct profile *profile = sketch_cpu("nanoseconds"), *again = NULL;
	scoped_value(buffer_done) struct buffer file = { 0 };

	sketch_stack(profile, "[name]");
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		profile_add_location(profile, (struct profile_location){ .kind = kinds[i], .line_count = 1 },
		                     &(struct profile_line){ .function = 1 });
	assert_int_equal(pprof_encode(profile, PPROF_BARE, &file, NULL), 0);
	assert_int_equal(pprof_decode(file.bytes, file.size, &again, NULL), 0);
	assert_int_equal(profile_mapping_count(again), 1);
	assert_int_equal(profile_location(again, 1)->kind, FRAME_NATIVE);
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		assert_int_equal(profile_location(again, i + 2)->kind, kinds[i]);
}

static void ids_may_be_sparse_and_numbers_unpacked(void **state)
{
	static const char file[] =
		"\022\6\010\115\010\115\020\5"                /* a sample: location 77 twice, value 5 */
		"\042\012\010\115\020\11\042\4\010\143\020\7" /* in a mapping that is missing */
		"\052\4\010\143\030\1"                        /* function 99 has only a system name */
		"\170\1" HEAD;                                /* a field that everprof does not use */
	scoped(profile_free) struct profile *profile = NULL;

	assert_int_equal(pprof_decode(file, sizeof(file) - 1, &profile, NULL), 0);
	assert_samples(profile, "a,a 5\n");
}

static void bad_files_are_refused_with_their_cause(void **state)
{
	assert_bad("", "empty");
	assert_bad("PERFILE2\150\0\0\0", "perf");
	assert_bad("\x28\xb5\x2f\xfd\0", "zstd");
	assert_bad("{\"samples\": []}", "JSON");
	assert_bad("main;work 12\n", "not a pprof profile");
	assert_bad("\x1f\x8b\x08\0\0\0\0\0\0\3\xff\xff", "damaged");
	assert_bad("\062\0", "no sample type");
	assert_bad("\062\1a", "first string");
	assert_bad(HEAD "\022\4\010\1\020\1", "does not hold");
	assert_bad(HEAD "\052\4\010\1\020\2", "does not hold");
	assert_bad(HEAD "\022\4\020\1\020\1", "one value for each");
	assert_bad(HEAD "\052\2\010\1\052\2\010\1", "used twice");
	assert_bad(HEAD "\110\1" HEAD "\110\2", "several profiles");
	assert_bad(HEAD "\022\1\010", "malformed");
}

static void every_truncation_is_refused(void **state)
{
	for (enum pprof_compression compression = PPROF_BARE; compression <= PPROF_GZIP; compression++) {
		scoped_value(buffer_done) struct buffer file = { 0 };

		encode_example(compression, &file);
		for (size_t size = 2; size < file.size; size++)
			assert_refused(file.bytes, size, -EBADMSG,
			               compression == PPROF_BARE ? "" : "truncated");
	}
}

static void bombs_meet_a_limit(void **state)
{
	scoped_value(buffer_done) struct buffer member = { 0 }, file = { 0 };
	scoped(free) void *zeros = calloc(1, MIB);

	gzip_compress(zeros, MIB, GZIP_LEVEL_USUAL, &member);
	for (uint64_t size = 0; size < 16 * PPROF_MAX_BYTES; size += MIB)
		buffer_append(&file, member.bytes, member.size);
	assert_refused(file.bytes, file.size, -EFBIG, "limit of 256 MiB");

	/* A few hundred locations with a few hundred inlined calls each. */
	scoped(profile_free) struct profile *profile = sketch_cpu("nanoseconds");
	struct profile_line lines[300];
	uint32_t stack[300];

	sketch_stack(profile, "f");
	for (size_t i = 0; i < COUNT_OF(lines); i++)
		lines[i] = (struct profile_line){ .function = 1 };
	for (size_t i = 0; i < COUNT_OF(stack); i++)
		stack[i] =
			profile_add_location(profile, (struct profile_location){ .line_count = 300 }, lines);
	profile_add_sample(profile, (struct profile_sample){ profile_add_stack(profile, stack, 300) },
	                   (int64_t[]){ 1, 1 });
	buffer_truncate(&file, 0);
	assert_int_equal(pprof_encode(profile, PPROF_BARE, &file, NULL), 0);
	assert_refused(file.bytes, file.size, -EFBIG, "frames in a stack");
}

#define MAPS "1000-2000 r--p 00000000 08:01 7 /bin/my app\n2000-3000 r-xp 00001000 08:01 7    /bin/my app\n"

static void gperftools_cpu_example(struct buffer *out)
{
	static const uint64_t words[] = { 0, 3, 0, 10000, 0, /**/ 7, 2, 0x2010, 0x2021, /**/ 0, 1, 0 };

	buffer_append(out, words, sizeof(words));
	buffer_append_text(out, MAPS);
}

static void gperftools_heap_example(struct buffer *out)
{
	buffer_append_text(out, "heap profile:  1:  1000 [  2:  2000] @ heap_v2/1000\n"
	                        "   1:  1000 [  2:  2000] @ 0x2011 0x9001\n\nMAPPED_LIBRARIES:\n" MAPS);
}

static void gperftools_files_are_read(void **state)
{
	scoped_value(buffer_done) struct buffer cpu_file = { 0 }, heap_file = { 0 };
	scoped(profile_free) struct profile *cpu = NULL, *heap = NULL;

	gperftools_cpu_example(&cpu_file);
	assert_int_equal(pprof_decode(cpu_file.bytes, cpu_file.size, &cpu, NULL), 0);
	assert_samples(cpu, "0x20,0x10 7 70000000\n");
	assert_string_equal(profile_string(cpu, profile_mapping(cpu, 1)->path), "/bin/my app");
	assert_int_equal(profile_mapping(cpu, 1)->file_offset, 0x1000);
	assert_refused(cpu_file.bytes, 64, -EBADMSG, "truncated");

	/* A block as large as the period is sampled with a probability of 1 - 1/e. */
	gperftools_heap_example(&heap_file);
	assert_int_equal(pprof_decode(heap_file.bytes, heap_file.size, &heap, NULL), 0);
	assert_samples(heap, "0x9000,0x10 3 3163 1 1581\n");
	assert_refused(heap_file.bytes, 70, -EBADMSG, "truncated");
}

/* Whatever is accepted can be merged, written in every format and read again. */
static void assert_usable(const struct profile *profile)
{
	scoped_value(buffer_done) struct buffer out = { 0 };
	scoped(profile_free) struct profile *sum = NULL, *again = NULL;

	assert_int_equal(profile_merge((const struct profile *[]){ profile, profile }, 2, &sum, NULL), 0);
	assert_int_equal(pprof_encode(sum, PPROF_BARE, &out, NULL), 0);
	assert_int_equal(pprof_decode(out.bytes, out.size, &again, NULL), 0);
	assert_int_equal(profile_total(again, 0), profile_total(sum, 0));
	assert_int_equal(folded_write(profile, &out, NULL), 0);
	assert_int_equal(speedscope_write(profile, &out, NULL), 0);
	assert_int_equal(flame_svg_write(profile, &out, NULL), 0);
	assert_int_equal(parquet_write(profile, &out, NULL), 0);
}

static void damaged_files_are_refused_or_usable(void **state)
{
	struct buffer files[3] = { 0 };
	unsigned seed = 1, accepted = 0, rounds = 3000;

	encode_example(PPROF_BARE, &files[0]);
	gperftools_cpu_example(&files[1]);
	gperftools_heap_example(&files[2]);
	for (unsigned round = 0; round < rounds; round++) {
		const struct buffer *file = &files[round % COUNT_OF(files)];
		scoped(free) uint8_t *bytes = memcpy(malloc(file->size), file->bytes, file->size);
		scoped(profile_free) struct profile *profile = NULL;

		for (unsigned changes = 1 + round % 4; changes; changes--)
			bytes[rand_r(&seed) % file->size] ^= 1 << (rand_r(&seed) % 8);
		if (pprof_decode(bytes, file->size, &profile, NULL) == 0) {
			assert_usable(profile);
			accepted++;
		}
	}
	assert_in_range(accepted, rounds / 10, rounds - rounds / 10);
	for (size_t i = 0; i < COUNT_OF(files); i++)
		buffer_done(&files[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(everything_survives_a_round_trip),
		cmocka_unit_test(frames_without_a_file_keep_their_kind),
		cmocka_unit_test(ids_may_be_sparse_and_numbers_unpacked),
		cmocka_unit_test(bad_files_are_refused_with_their_cause),
		cmocka_unit_test(every_truncation_is_refused),
		cmocka_unit_test(bombs_meet_a_limit),
		cmocka_unit_test(gperftools_files_are_read),
		cmocka_unit_test(damaged_files_are_refused_or_usable),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
