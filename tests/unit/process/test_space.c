#include "unit.h"

#include "process/procfs.h"

enum {
	PAGES = 64,
	PAGE = 4096
};

/* For each page, its file offset, or 0 if it is not mapped. */
struct model {
	uint64_t offsets[PAGES];
};

static void assert_agrees(const struct space *space, const struct model *model)
{
	for (uint64_t page = 0; page < PAGES; page++) {
		const struct mapping *mapping = space_find(space, page * PAGE);

		assert_int_equal(mapping ? mapping->file_offset + (page * PAGE - mapping->start) : 0,
		                 model->offsets[page]);
	}
}

static void a_space_agrees_with_a_model_and_a_reference_keeps_its_moment(void **state)
{
	scoped(mapped_file_unref) struct mapped_file *file =
		mapped_file_new((struct file_identity){ 1, 2 }, "/a");
	struct space *space = NULL, *earlier = NULL;
	struct model model = { 0 }, earlier_model = { 0 };
	unsigned seed = 7;

	for (uint64_t step = 1; step < 5000; step++) {
		uint64_t first = rand_r(&seed) % PAGES,
			 past = first + 1 + rand_r(&seed) % min(PAGES - first, 12u);
		struct mapping mapping = { first * PAGE, past * PAGE, step * PAGES * PAGE, .file = file };
		bool maps = rand_r(&seed) % 3;

		assert_int_equal(maps ? space_map(&space, &mapping)
		                      : space_unmap(&space, mapping.start, mapping.end),
		                 0);
		for (uint64_t page = first; page < past; page++)
			model.offsets[page] = maps ? mapping.file_offset + (page - first) * PAGE : 0;
		assert_agrees(space, &model);
		assert_agrees(earlier, &earlier_model);
		if (step % 17 == 0) {
			space_unref(earlier);
			earlier = space_ref(space);
			earlier_model = model;
		}
	}
	space_unref(space);
	space_unref(earlier);
	assert_int_equal(file->references, 1);
}

static void maps_are_parsed(void **state)
{
	char text[] = "1000-2000 r--p 00000000 fe:01 77   /opt/my app\\012x (deleted)\n"
		      "2000-3000 r-xp 00001000 fe:01 77   /opt/my app\\012x (deleted)\n"
		      "3000-4000 r-xp 00000000 00:00 0 \n"
		      "garbage\n"
		      "8000-9000 rwxp 00000000 00:00 0 \n"
		      "a000-b000 r-xs 00000000 00:01 9    /dev/zero (deleted)\n"
		      "c000-d000 r-xp 00000000 00:00 0    [vdso]\n";
	scoped(fclose) FILE *maps = fmemopen(text, sizeof(text) - 1, "r");
	struct space *space = NULL;
	size_t line_count;

	assert_int_equal(procfs_parse_maps(maps, 1, &space, &line_count), 0);
	assert_null(space_find(space, 0x1000));
	assert_string_equal(space_find(space, 0x2000)->file->path, "/opt/my app\nx");
	assert_int_equal(space_find(space, 0x2000)->file->identity.inode, 77);
	assert_int_equal(space_find(space, 0x2000)->file_offset, 0x1000);
	assert_int_equal(space_find(space, 0x3000)->file->copy, COPY_SUSPECTED);
	assert_null(space_find(space, 0x8000)->file);
	assert_null(space_find(space, 0xa000)->file);
	assert_string_equal(space_find(space, 0xc000)->file->path, VDSO_PATH);
	space_unref(space);
}

static void a_comm_cannot_forge_the_status(void **state)
{
	struct procfs_status status;

	assert_int_equal(procfs_parse_status("9 (a) R 1 2 3) S 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 "
	                                     "21 22 23 24 25 26 27 28 29",
	                                     &status),
	                 0);
	assert_int_equal(status.parent_pid, 4);
	assert_int_equal(status.fingerprint.start_code, 26);
	assert_int_equal(status.fingerprint.start_stack, 28);
	assert_int_equal(procfs_parse_status("9 (a) S 4 5", &status), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_space_agrees_with_a_model_and_a_reference_keeps_its_moment),
		cmocka_unit_test(maps_are_parsed),
		cmocka_unit_test(a_comm_cannot_forge_the_status),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
