#include "unit.h"

#include <string.h>

#include "profile/merge.h"
#include "profile/sketch.h"

static int merge_two(const struct profile *a, const struct profile *b, struct profile **ret,
                     struct error *err)
{
	return profile_merge((const struct profile *[]){ a, b }, 2, ret, err);
}

static void equal_stacks_add_up_wherever_they_were_loaded(void **state)
{
	scoped(profile_free) struct profile *a = sketch_cpu("nanoseconds"), *b = sketch_cpu("nanoseconds"),
					    *sum = NULL;

	sketch_sample(a, "main,f", 0, 1, 10);
	sketch_sample(a, "main,idle", 0, 0, 0);
	sketch_sample(b, "main,g", 0, 2, 40);
	sketch_sample(b, "main,f", 0, 3, 60);
	b->mappings.items[0].start = 0x7f0000000000;
	a->time_ns = 500, a->duration_ns = 7, a->period = 10;
	b->time_ns = 300, b->duration_ns = 8, b->period = 20;
	profile_add_comment(a, "same");
	profile_add_comment(b, "same");

	assert_int_equal(merge_two(a, b, &sum, NULL), 0);
	assert_samples(sum, "main,f 4 70\nmain,g 2 40\n");
	assert_int_equal(profile_mapping_count(sum), 1);
	assert_int_equal(sum->time_ns, 300);
	assert_int_equal(sum->duration_ns, 15);
	assert_int_equal(sum->period, 20);
	assert_int_equal(sum->comments.count, 1);
}

static void types_narrow_to_the_common_ones_in_the_finest_unit(void **state)
{
	scoped(profile_free) struct profile *a = sketch_cpu("milliseconds"), *b = profile_new(), *sum = NULL;

	a->period = 10;
	a->default_type = a->types[0].type;
	sketch_sample(a, "main", 0, 1, 10);
	profile_add_type(b, "cpu", "us");
	profile_add_type(b, "events", "count");
	b->period_type = b->types[0];
	b->period = 500;
	sketch_sample(b, "main", 0, 500, 1);

	assert_int_equal(merge_two(a, b, &sum, NULL), 0);
	assert_samples(sum, "main 10500\n");
	assert_string_equal(profile_string(sum, sum->types[0].unit), "us");
	assert_int_equal(sum->period, 10000);
	assert_int_equal(sum->default_type, 0);
}

static void rescaling_stops_at_the_limits(void **state)
{
	scoped(profile_free) struct profile *fine = sketch_cpu("nanoseconds"), *coarse = sketch_cpu("hours");

	sketch_sample(coarse, "main", 0, 1, INT64_MAX / 2);
	assert_int_equal(profile_merge_into(fine, coarse, NULL), 0);
	assert_samples(fine, "main 1 9223372036854775807\n");
}

static void other_types_are_refused_by_name(void **state)
{
	scoped(profile_free) struct profile *cpu = sketch_cpu("nanoseconds"), *other = profile_new(),
					    *sum = NULL;
	struct error err;

	profile_add_type(other, "inuse_space", "bytes");
	other->duration_ns = 5;
	assert_int_equal(merge_two(cpu, other, &sum, &err), -EINVAL);
	assert_non_null(strstr(err.message, "cpu/nanoseconds"));
	assert_non_null(strstr(err.message, "inuse_space/bytes"));
	assert_int_equal(profile_merge_into(cpu, other, NULL), -EINVAL);
	assert_int_equal(cpu->duration_ns, 0);

	/* Counts of wall-time samples are not counts of CPU samples. */
	profile_add_type(other, "samples", "count");
	profile_add_type(other, "wall", "nanoseconds");
	other->period_type = other->types[2];
	assert_int_equal(merge_two(cpu, other, &sum, &err), -EINVAL);
	assert_non_null(strstr(err.message, "wall"));
}

static bool is_not_tid(const struct profile *profile, const struct profile_label *label, void *context)
{
	return label->key != profile_find_string(profile, "tid");
}

static void copier_takes_only_what_is_used_and_changes_labels(void **state)
{
	scoped(profile_free) struct profile *from = sketch_cpu("nanoseconds"), *to = profile_new();
	scoped_value(profile_copier_done) struct profile_copier copier = { 0 };

	for (int tid = 1; tid <= 2; tid++) {
		struct profile_label labels[] = { sketch_label(from, "tid", NULL, tid),
			                          sketch_label(from, "host", "old", 0) };

		sketch_sample(from, "main", profile_add_labels(from, labels, 2), 1, 10);
	}
	sketch_sample(from, "main,plain", 0, 1, 10);
	sketch_sample(from, "main,unwanted", 0, 1, 10);

	struct profile_label host = sketch_label(to, "host", "new", 0);
	profile_copier_init(&copier, to, from);
	copier.keep_label = is_not_tid;
	copier.added_labels = &host;
	copier.added_label_count = 1;
	assert_int_equal(profile_copy_header(&copier, NULL), 0);
	for (uint32_t sample = 1; sample <= 3; sample++)
		profile_copy_sample(&copier, sample);
	assert_samples(to, "main 2 20 host=new\nmain,plain 1 10 host=new\n");
	assert_int_equal(profile_find_string(to, "unwanted"), 0);
}

static void kernel_time_goes_to_the_user_frame_above(void **state)
{
	scoped(profile_free) struct profile *profile = sketch_cpu("nanoseconds"), *user = NULL;

	sketch_sample(profile, "main,read,k:sys_read,k:copy", 0, 1, 10);
	sketch_sample(profile, "main,read", 0, 2, 20);
	sketch_sample(profile, "k:kthread,k:work", 0, 4, 40);
	assert_int_equal(profile_without_kernel(profile, &user, NULL), 0);
	assert_samples(user, "main,read 3 30\n[kernel] 4 40\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_stacks_add_up_wherever_they_were_loaded),
		cmocka_unit_test(types_narrow_to_the_common_ones_in_the_finest_unit),
		cmocka_unit_test(rescaling_stops_at_the_limits),
		cmocka_unit_test(other_types_are_refused_by_name),
		cmocka_unit_test(copier_takes_only_what_is_used_and_changes_labels),
		cmocka_unit_test(kernel_time_goes_to_the_user_frame_above),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
