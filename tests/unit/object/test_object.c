#include <elf.h>
#include <sys/mman.h>

#include "base/file.h"
#include "loaded_file.h"
#include "object/segments.h"
#include "unit.h"
#include "unwind/site.h"

#define LOADER "/lib64/ld-linux-x86-64.so.2"

static Elf64_Ehdr *header_of(struct loaded_file *file)
{
	return (Elf64_Ehdr *)file->contents.bytes;
}

static Elf64_Phdr *segment_of(struct loaded_file *file, uint32_t type, uint32_t flags)
{
	Elf64_Phdr *segment = (Elf64_Phdr *)(file->contents.bytes + header_of(file)->e_phoff);

	while (segment->p_type != type || (segment->p_flags & flags) != flags)
		segment++;
	return segment;
}

static void assert_same_rules(struct loaded_file *file)
{
	scoped_value(loaded_file_done) struct loaded_file original = { 0 };
	size_t found = 0;

	loaded_file_init(&original, LOADER);
	assert_int_equal(loaded_file_reload(file), 0);
	assert_string_equal(object_build_id(file->object), object_build_id(original.object));
	for (uint64_t address = 0; address < original.contents.size; address += 29) {
		struct function_extent extent;
		struct frame_rule expected, rule;
		int r = object_find_rule(original.object, &original.memory.source, address, &extent,
		                         &expected);

		assert_int_equal(
			object_find_rule(file->object, &file->memory.source, address, &extent, &rule), r);
		if (r == 0)
			assert_memory_equal(&rule, &expected, sizeof(rule));
		found += r == 0;
	}
	assert_true(found > 1000);
}

static void finds_unwind_data_by_whatever_is_left(void **state)
{
	scoped_value(loaded_file_done) struct loaded_file file = { 0 };

	loaded_file_init(&file, LOADER);
	Elf64_Phdr *table = segment_of(&file, PT_GNU_EH_FRAME, 0);
	for (unsigned missing = 1; missing < 4; missing++) {
		Elf64_Ehdr header = *header_of(&file);

		table->p_type = missing & 1 ? PT_NULL : PT_GNU_EH_FRAME;
		if (missing & 2)
			header_of(&file)->e_shoff = 0;
		assert_same_rules(&file);
		assert_null(object_damage(file.object));
		*header_of(&file) = header;
	}
}

static void damaged_headers_cost_only_themselves(void **state)
{
	scoped_value(loaded_file_done) struct loaded_file file = { 0 };

	loaded_file_init(&file, LOADER);
	memset(file.contents.bytes + segment_of(&file, PT_GNU_EH_FRAME, 0)->p_offset + 8, 0xff, 4);
	assert_same_rules(&file);
	assert_non_null(strstr(object_damage(file.object), ".eh_frame"));
	header_of(&file)->e_shoff = UINT64_MAX - 8;
	assert_same_rules(&file);
	assert_non_null(strstr(object_damage(file.object), "section headers"));
}

static void refuses_what_is_no_object(void **state)
{
	scoped_value(loaded_file_done) struct loaded_file file = { 0 };

	loaded_file_init(&file, LOADER);
	header_of(&file)->e_phoff = file.contents.size - 1;
	assert_int_equal(loaded_file_reload(&file), -EBADMSG);
	header_of(&file)->e_machine = EM_S390;
	assert_int_equal(loaded_file_reload(&file), -ENOEXEC);
	buffer_truncate(&file.contents, 20);
	assert_int_equal(loaded_file_reload(&file), -ENOEXEC);
}

static void scramble(struct loaded_file *file, struct file_range range, unsigned count)
{
	while (count--)
		file->contents.bytes[range.offset + random() % range.size] = random() % 2 ? 0xff : random();
}

/* A file in memory never fails to be read, so an error would be a read outside it. */
static void survives_random_damage(void **state)
{
	static struct site_examiner examiner;
	size_t loaded = 0, damaged_sites = 0;

	for (int round = 0; round < 300; round++) {
		scoped_value(loaded_file_done) struct loaded_file file = { 0 };
		struct file_range ranges[OBJECT_MAX_UNWIND_RANGES];

		loaded_file_init(&file, LOADER);
		Elf64_Phdr text = *segment_of(&file, PT_LOAD, PF_X);
		uint64_t sections = header_of(&file)->e_shoff;
		for (size_t i = object_unwind_ranges(file.object, ranges); i--;)
			scramble(&file, ranges[i], ranges[i].size / 100);
		if (round % 2)
			segment_of(&file, PT_GNU_EH_FRAME, 0)->p_type = PT_NULL;
		scramble(&file, (struct file_range){ text.p_offset, text.p_filesz }, 2000);
		scramble(&file, (struct file_range){ sections, file.contents.size - sections }, 8);
		scramble(&file, (struct file_range){ 0, 700 }, 8);
		if (round % 7 == 0)
			buffer_truncate(&file.contents, random() % file.contents.size);
		if (loaded_file_reload(&file) < 0)
			continue;

		struct code code = { CODE_OBJECT, file.object, 1, &file.memory.source };
		for (int i = 0; i < 16; i++) {
			struct site site;

			assert_int_equal(site_examine(&examiner, &code, i % 4,
			                              text.p_vaddr + random() % text.p_filesz, &site),
			                 0);
			damaged_sites += site.kind == SITE_DAMAGED;
		}
		loaded++;
	}
	assert_true(loaded > 100 && damaged_sites > 10);
}

static void finds_an_image_inside_an_archive(void **state)
{
	scoped_value(loaded_file_done) struct loaded_file file = { 0 };
	scoped(object_free) struct object *object = NULL;
	scoped(close) int fd = memfd_create("archive", MFD_CLOEXEC);
	uint64_t base;

	loaded_file_init(&file, LOADER);
	uint64_t text = segment_of(&file, PT_LOAD, PF_X)->p_offset;
	for (off_t at = 0x3000; at < (off_t)(2 * MIB); at += MIB)
		assert_int_equal(pwrite(fd, file.contents.bytes, file.contents.size, at), file.contents.size);

	assert_int_equal(object_locate(fd, MIB + 0x3000 + text, &base), 0);
	assert_int_equal(base, MIB + 0x3000);
	assert_int_equal(object_new(fd, base, &object, NULL), 0);
	assert_string_equal(object_build_id(object), object_build_id(file.object));
	assert_int_equal(object_locate(fd, MIB, &base), -ENOEXEC);
}

static void chooses_among_segments_that_share_pages(void **state)
{
	/* As lld packs them: read-only data, then two pieces of code, with no padding in the file. */
	Elf64_Phdr table[] = {
		{ PT_LOAD, PF_R, 0, 0, .p_filesz = 0x5d0 },
		{ PT_LOAD, PF_R | PF_X, 0x5d0, 0x15d0, .p_filesz = 0x1800 },
		{ PT_LOAD, PF_R | PF_X, 0x1dd0, 0x201dd0, .p_filesz = 0x100 },
	};
	struct elf_headers headers = { .segments = { table, COUNT_OF(table) } };
	scoped_value(segments_done) struct segments segments = { 0 };

	assert_int_equal(segments_init(&segments, &headers, 0x2000), 0);
	assert_int_equal(segments_choose(&segments, (struct file_range){ 0, 0x2000 })->elf_address, 0x15d0);
	assert_int_equal(segments_choose(&segments, (struct file_range){ 0, 0x1000 })->elf_address, 0x15d0);
	assert_int_equal(segments_choose(&segments, (struct file_range){ 0x1000, 0x1000 })->elf_address,
	                 0x201dd0);
	assert_null(segments_choose(&segments, (struct file_range){ 0x2000, 0x1000 }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_unwind_data_by_whatever_is_left),
		cmocka_unit_test(damaged_headers_cost_only_themselves),
		cmocka_unit_test(refuses_what_is_no_object),
		cmocka_unit_test(survives_random_damage),
		cmocka_unit_test(finds_an_image_inside_an_archive),
		cmocka_unit_test(chooses_among_segments_that_share_pages),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
