#include "unit.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/outputs.h"
#include "profile/pprof.h"
#include "profile/sketch.h"

static int open_outputs(const char *format, const char **paths, struct outputs **ret)
{
	struct output_settings settings = { .paths.items = paths, .format = format };

	while (paths[settings.paths.count])
		settings.paths.count++;
	return outputs_new(&settings, "profile.pb.gz", ret, NULL);
}

#define PATHS(...) ((const char *[]){ __VA_ARGS__, NULL })

static void assert_starts_with(const char *path, const char *start)
{
	scoped_value(buffer_done) struct buffer content = { 0 };

	assert_int_equal(read_file_at(AT_FDCWD, path, MIB, &content), 0);
	assert_non_null(text_after(buffer_text(&content), start));
}

static void assert_profile(const char *path, const char *samples)
{
	scoped(profile_free) struct profile *profile = NULL;

	assert_int_equal(pprof_read_file(path, &profile, NULL), 0);
	assert_samples(profile, samples);
}

static void placeholders_expand(void **state)
{
	scoped(outputs_free) struct outputs *outputs = NULL;
	struct utsname system;
	char expected[128];

	uname(&system);
	setenv("RANK", "7%p", 1);
	snprintf(expected, sizeof(expected), "%s-%d-7%%p%%.svg, standard output", system.nodename, getpid());
	assert_int_equal(open_outputs("svg", PATHS("%h-%p-%q{RANK}%%.svg", "-"), &outputs), 0);
	assert_string_equal(outputs_describe(outputs), expected);
}

static void wrong_usage_is_refused(void **state)
{
	static const char *const paths[] = { "", "a%", "a%x", "%q", "%q{RANK", "%q{NO_SUCH_VARIABLE}" };
	struct outputs *outputs = NULL;

	for (size_t i = 0; i < COUNT_OF(paths); i++)
		assert_int_equal(open_outputs(NULL, PATHS(paths[i]), &outputs), -EINVAL);
	assert_int_equal(open_outputs(NULL, PATHS("a", "a"), &outputs), -EINVAL);
	assert_int_equal(open_outputs("png", PATHS("a"), &outputs), -EINVAL);
	assert_int_equal(open_outputs("svg", PATHS("folder/"), &outputs), -EINVAL);
	assert_int_equal(open_outputs(NULL, PATHS("missing/a"), &outputs), -ENOENT);
}

static void the_extension_picks_the_format_and_one_failure_spares_the_rest(void **state)
{
	scoped(profile_free) struct profile *profile = sketch_cpu("nanoseconds");
	scoped(outputs_free) struct outputs *outputs = NULL;

	sketch_sample(profile, "main", 0, 1, 10);
	assert_int_equal(mkdir("gone", 0700), 0);
	assert_int_equal(
		open_outputs(NULL,
	                     PATHS("gone/a", "a.svg", "a.folded", "a.speedscope.json", "a.parquet", "a.out"),
	                     &outputs),
		0);
	assert_int_equal(rmdir("gone"), 0);
	assert_int_equal(outputs_write(outputs, profile, NULL, false, NULL), -ENOENT);
	assert_starts_with("a.svg", "<?xml");
	assert_starts_with("a.folded", "main 10\n");
	assert_starts_with("a.speedscope.json", "{\"$schema\"");
	assert_starts_with("a.parquet", "PAR1");
	assert_profile("a.out", "main 1 10\n");
}

static void old_is_the_earlier_run_and_never_a_checkpoint(void **state)
{
	scoped(profile_free) struct profile *profile = sketch_cpu("nanoseconds");

	for (int run = 0; run < 2; run++) {
		scoped(outputs_free) struct outputs *outputs = NULL;

		assert_int_equal(open_outputs(NULL, PATHS(NULL), &outputs), 0);
		for (int left = 1; left >= 0; left--) {
			sketch_sample(profile, "main", 0, 1, 10);
			assert_int_equal(outputs_write(outputs, profile, NULL, left, NULL), 0);
		}
	}
	assert_profile("profile.pb.gz.old", "main 2 20\n");
	assert_profile("profile.pb.gz", "main 4 40\n");
}

static void the_default_path_follows_the_format(void **state)
{
	scoped(outputs_free) struct outputs *outputs = NULL;

	assert_int_equal(open_outputs("svg", PATHS(NULL), &outputs), 0);
	assert_string_equal(outputs_describe(outputs), "profile.svg");
}

static void a_directory_gets_a_safely_named_file_for_each_process(void **state)
{
	static const char *const comms[] = { "app", "app", "../$(x) y", "-rf" };
	scoped(profile_batch_free) struct profile_batch *batch = calloc(1, sizeof(*batch));
	scoped(outputs_free) struct outputs *outputs = NULL;

	for (size_t i = 0; i < COUNT_OF(comms); i++) {
		struct labelled_profile process = { .pid = i < 3 ? 7 : 0,
			                            .profile = sketch_cpu("nanoseconds") };

		sketch_sample(process.profile, "main", 0, 1, i);
		assert_int_equal(labels_set(&process.labels, "comm", comms[i]), 0);
		assert_int_equal(array_push(&batch->profiles, process), 0);
	}
	assert_int_equal(open_outputs(NULL, PATHS("ranks/"), &outputs), 0);
	assert_true(outputs_want_processes(outputs));
	assert_int_equal(access("ranks", F_OK), -1);
	assert_int_equal(outputs_write(outputs, NULL, batch, false, NULL), 0);
	assert_profile("ranks/app.7.pb.gz", "main 1 0\n");
	assert_profile("ranks/app.7-2.pb.gz", "main 1 1\n");
	assert_profile("ranks/_.___x__y.7.pb.gz", "main 1 2\n");
	assert_profile("ranks/_rf.pb.gz", "main 1 3\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(placeholders_expand),
		cmocka_unit_test(wrong_usage_is_refused),
		cmocka_unit_test(the_extension_picks_the_format_and_one_failure_spares_the_rest),
		cmocka_unit_test(old_is_the_earlier_run_and_never_a_checkpoint),
		cmocka_unit_test(the_default_path_follows_the_format),
		cmocka_unit_test(a_directory_gets_a_safely_named_file_for_each_process),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
