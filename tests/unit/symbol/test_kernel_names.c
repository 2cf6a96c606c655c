#include "unit.h"

#include <inttypes.h>
#include <string.h>

#include "symbol/kallsyms.h"
#include "symbol/kernel_names.h"
#include "symbol/reply.h"

#define IMAGE UINT64_C(0xffffffff81000000)
#define MODULES UINT64_C(0xffffffffc0000000)

#define IMAGE_SYMBOLS                                                                                        \
	"0000000000000000 A fixed_percpu_data\n"                                                             \
	"ffffffff81000000 T _stext\n"                                                                        \
	"ffffffff81000000 T startup_64\n"                                                                    \
	"ffffffff810000f0 T __pfx_schedule\n"                                                                \
	"ffffffff81000100 T __schedule_alias\n"                                                              \
	"ffffffff81000100 T schedule\n"                                                                      \
	"ffffffff81000200 t schedule_idle\n"                                                                 \
	"ffffffff81000300 T _etext\n"                                                                        \
	"ffffffff82000000 D jiffies\n"

static void write_file(const char *path, const char *text)
{
	scoped(fclose) FILE *file = fopen(path, "we");

	assert_non_null(file);
	fputs(text, file);
}

/* "" stands for no name. */
static void expect(struct kernel_names *names, uint64_t address, const char *name, bool provisional)
{
	scoped(symbol_reply_free) struct symbol_reply *reply = reply_new(SYMBOL_FILE_KERNEL, &address, 1);

	kernel_names_answer(names, reply);
	assert_string_equal(reply->answers[0].line_count ? reply->answers[0].lines[0].name : "", name);
	assert_int_equal(reply->provisional, provisional);
}

static struct kernel_names *boot(void)
{
	write_file("kallsyms", IMAGE_SYMBOLS);
	write_file("modules", "");
	return kernel_names_new(".");
}

static void test_image(void **state)
{
	scoped(kernel_names_free) struct kernel_names *names = boot();

	expect(names, IMAGE, "startup_64", false);
	expect(names, IMAGE + 0xf0, "", false);
	expect(names, IMAGE + 0x1ff, "schedule", false);
	expect(names, IMAGE + 0x2ff, "schedule_idle", false);
	expect(names, IMAGE + 0x300, "", true);
	expect(names, IMAGE + 0x1000000, "", true);
	expect(names, IMAGE - 1, "", true);
}

static void test_modules_are_noticed(void **state)
{
	scoped(kernel_names_free) struct kernel_names *names = boot();

	expect(names, MODULES, "", true);
	write_file("modules", "disk 32768 1 - Live 0xffffffffc0000000 (E)\n");
	write_file("kallsyms", IMAGE_SYMBOLS "ffffffffc0000400 t disk_write\t[disk]\n"
	                                     "ffffffffc0000000 t disk_read\t[disk]\n");
	expect(names, MODULES + 0x3ff, "disk_read", true);
	expect(names, MODULES + 0x7fff, "disk_write", true);
	expect(names, MODULES + 0x8000, "", true);

	write_file("modules", "net 4096 1 - Live 0xffffffffc0000000\n");
	write_file("kallsyms", IMAGE_SYMBOLS "ffffffffc0000000 t net_send\t[net]\n");
	expect(names, MODULES + 0x400, "net_send", true);
}

static void test_bpf_programs_after_a_notice(void **state)
{
	scoped(kernel_names_free) struct kernel_names *names = boot();

	expect(names, MODULES + 1, "", true);
	write_file("kallsyms", IMAGE_SYMBOLS "ffffffffc0000001 t bpf_prog_12ab_filter\t[bpf]\n");
	kernel_names_invalidate(names);
	expect(names, MODULES + 1, "bpf_prog_12ab_filter", true);
	expect(names, MODULES + 0x2000, "", true);
}

static void test_constant_change_gives_no_stale_names(void **state)
{
	scoped(kernel_names_free) struct kernel_names *names = boot();

	write_file("kallsyms", IMAGE_SYMBOLS "ffffffffc0000001 t bpf_prog_old\t[bpf]\n");
	for (int i = 0; i < 8; i++) {
		kernel_names_invalidate(names);
		expect(names, MODULES + 1, "bpf_prog_old", true);
	}
	kernel_names_invalidate(names);
	expect(names, MODULES + 1, "", true);
	expect(names, IMAGE + 0x100, "schedule", false);
}

static void test_hidden_addresses(void **state)
{
	scoped(kernel_names_free) struct kernel_names *names = boot();
	scoped(symbol_reply_free) struct symbol_reply *reply =
		reply_new(SYMBOL_FILE_KERNEL, &(uint64_t){ IMAGE }, 1);

	write_file("kallsyms", "0000000000000000 T _stext\n0000000000000000 T schedule\n");
	kernel_names_answer(names, reply);
	assert_int_equal(reply->answers[0].line_count, 0);
	assert_int_equal(reply->detail, SYMBOL_DETAIL_NONE);
	assert_non_null(strstr(reply->problem, "kptr_restrict"));
}

static void test_many_functions_with_known_sizes(void **state)
{
	scoped_value(kallsyms_done) struct kallsyms table = { 0 };
	scoped(array) struct kernel_extents extents = { 0 };
	scoped(fclose) FILE *file = fopen("many", "w+e");
	char name[KERNEL_NAME_MAX_BYTES], expected[32];

	for (uint64_t i = 1000; i-- > 0;) {
		fprintf(file, "%" PRIx64 " t bpf_prog_%" PRIu64 "\t[bpf]\n", MODULES + i * 256, i);
		assert_int_equal(array_push(&extents, (struct kernel_extent){ MODULES + i * 256, 100 }), 0);
	}
	rewind(file);
	assert_int_equal(kallsyms_read(&table, file, &extents), 0);
	for (uint64_t i = 0; i < 1000; i++) {
		snprintf(expected, sizeof(expected), "bpf_prog_%" PRIu64, i);
		assert_true(kallsyms_find(&table, MODULES + i * 256 + 99, name));
		assert_string_equal(name, expected);
		assert_false(kallsyms_find(&table, MODULES + i * 256 + 100, name));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_image),
		cmocka_unit_test(test_modules_are_noticed),
		cmocka_unit_test(test_bpf_programs_after_a_notice),
		cmocka_unit_test(test_constant_change_gives_no_stale_names),
		cmocka_unit_test(test_hidden_addresses),
		cmocka_unit_test(test_many_functions_with_known_sizes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
