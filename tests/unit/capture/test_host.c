#include "unit.h"

#include "capture/host.h"

static void cpu_lists_are_read(void **state)
{
	struct cpu_set set;

	assert_int_equal(cpu_set_parse("0-2,5,64-65\n", &set), 0);
	assert_int_equal(set.count, 6);
	assert_int_equal(set.end, 66);
	assert_true(cpu_set_has(&set, 2) && cpu_set_has(&set, 5) && cpu_set_has(&set, 64));
	assert_false(cpu_set_has(&set, 3) || cpu_set_has(&set, 66));

	static const char *const bad[] = { "", "\n", "3-1", "0-99999", "1,1", "0 1", "x", "1--2" };
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_int_equal(cpu_set_parse(bad[i], &set), -EINVAL);
}

static void kernels_that_lock_up_are_known_by_their_upstream_version(void **state)
{
	static const struct {
		const char *release, *version, *signature;
		bool locks_up;
	} kernels[] = {
		{ "5.15.0-91-generic", "#101-Ubuntu SMP", "Ubuntu 5.15.0-91.101-generic 5.15.131\n", false },
		{ "5.18.19", "#1 SMP", "", false },
		{ "5.19.0", "#1 SMP", "", true },
		{ "6.0.12-300.fc37.x86_64", "#1 SMP", "", true },
		{ "6.1.35", "#1 SMP", "", true },
		{ "6.1.36", "#1 SMP", "", false },
		{ "6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", "", true },
		{ "6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)", "", false },
		{ "6.1.0-1036-oem", "#36-Ubuntu SMP", "Ubuntu 6.1.0-1036.36-oem 6.1.74\n", false },
		{ "6.2.0-39-generic", "#40-Ubuntu SMP", "Ubuntu 6.2.0-39.40-generic 6.2.16\n", true },
		{ "6.2.16", "#1 SMP Debian 12.2.0", "", true },
		{ "6.3.9", "#1 SMP", "", true },
		{ "6.3.10", "#1 SMP", "", false },
		{ "6.4-rc7", "#1 SMP", "", false },
		{ "7.0.0", "#1 SMP", "", false },
	};

	for (size_t i = 0; i < COUNT_OF(kernels); i++) {
		struct kernel_version version =
			kernel_version_parse(kernels[i].release, kernels[i].version, kernels[i].signature);

		if (kernel_locks_up_under_bpf(version) != kernels[i].locks_up)
			fail_msg("%s is misjudged", kernels[i].release);
	}
}

static void kernels_whose_return_probes_meet_seccomp_are_known(void **state)
{
	static const struct kernel_version harmful[] = {
		{ 6, 11, 0 }, { 6, 11, 11 }, { 6, 12, 13 }, { 6, 13, 2 }
	};
	static const struct kernel_version safe[] = { { 5, 11, 0 }, { 6, 10, 14 }, { 6, 12, 14 },
		                                      { 6, 13, 3 }, { 6, 14, 0 },  { 7, 11, 0 } };

	for (size_t i = 0; i < COUNT_OF(harmful); i++)
		assert_true(kernel_filters_return_probes(harmful[i]));
	for (size_t i = 0; i < COUNT_OF(safe); i++)
		assert_false(kernel_filters_return_probes(safe[i]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cpu_lists_are_read),
		cmocka_unit_test(kernels_that_lock_up_are_known_by_their_upstream_version),
		cmocka_unit_test(kernels_whose_return_probes_meet_seccomp_are_known),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
