#include "unit.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "symbol/kernel_lookup.h"

struct listed {
	uint64_t address;
	char name[KERNEL_NAME_MAX_BYTES];
};

static bool next_function(FILE *list, struct listed *ret)
{
	char type;

	while (fscanf(list, "%" SCNx64 " %c %511s%*[^\n]", &ret->address, &type, ret->name) == 3)
		if (strchr("tTwW", type))
			return true;
	return false;
}

/* Every 20th address of the running kernel's image gets one of the names that are listed for it. */
static void test_names_are_those_of_kallsyms(void **state)
{
	scoped(fclose) FILE *list = fopen("/proc/kallsyms", "re");
	struct kernel_lookup *lookup = kernel_lookup_new();
	char name[KERNEL_NAME_MAX_BYTES];
	uint64_t address = 0, addresses = 0, checked = 0;
	bool is_settled = true;

	assert_non_null(lookup);
	for (struct listed listed; next_function(list, &listed);) {
		if (!kernel_lookup_is_in_image(lookup, listed.address))
			continue;
		if (listed.address != address) {
			assert_true(is_settled);
			address = listed.address;
			is_settled = ++addresses % 20;
			checked += !is_settled;
			assert_true(is_settled || kernel_lookup_find(lookup, address, name));
		}
		is_settled = is_settled || text_equal(listed.name, name);
	}
	assert_true(checked > 500);
	kernel_lookup_free(lookup);
}

static void test_a_system_call_is_named_for_its_entry(void **state)
{
	scoped(fclose) FILE *list = fopen("/proc/kallsyms", "re");
	struct kernel_lookup *lookup = kernel_lookup_new();
	char name[KERNEL_NAME_MAX_BYTES];
	struct listed listed = { 0 };

	assert_non_null(lookup);
	while (!text_equal(listed.name, "__x64_sys_getppid"))
		assert_true(next_function(list, &listed));
	for (int offset = 0; offset < 2; offset++) {
		assert_true(kernel_lookup_find(lookup, listed.address + offset, name));
		assert_string_equal(name, "__x64_sys_getppid");
	}
	assert_false(kernel_lookup_find(lookup, 0x400000, name));
	assert_false(kernel_lookup_is_in_image(lookup, 0x400000));
	kernel_lookup_free(lookup);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_names_are_those_of_kallsyms),
		cmocka_unit_test(test_a_system_call_is_named_for_its_entry),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
