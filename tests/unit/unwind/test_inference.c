/* Hides real files' unwind data, and compares what is inferred from their code with that data. */
#include <elf.h>

#include "object/loaded_file.h"
#include "unit.h"
#include "unwind/site.h"

enum {
	STRIDE = 101 /* between the instructions that are tried */
};

struct comparison {
	struct loaded_file original, bare;
	struct code code;
	struct site_examiner examiner;
	size_t instructions, functions, misdecoded;
	size_t right, unknown, wrong, wrong_starts;
};

static void hide_unwind_data(struct loaded_file *file)
{
	Elf64_Ehdr *header = (Elf64_Ehdr *)file->contents.bytes;
	Elf64_Phdr *segments = (Elf64_Phdr *)(file->contents.bytes + header->e_phoff);
	Elf64_Shdr *sections = (Elf64_Shdr *)(file->contents.bytes + header->e_shoff);

	for (size_t i = 0; i < header->e_phnum; i++)
		if (segments[i].p_type == PT_GNU_EH_FRAME)
			segments[i].p_type = PT_NULL;
	for (size_t i = 0; i < header->e_shnum; i++)
		sections[i].sh_name = 0;
	assert_int_equal(loaded_file_reload(file), 0);
}

static void compare_at(struct comparison *c, uint64_t address, bool is_interrupted)
{
	struct function_extent extent;
	struct frame_rule truth;
	struct site site;

	assert_int_equal(object_find_rule(c->original.object, &c->original.memory.source,
	                                  address - !is_interrupted, &extent, &truth),
	                 0);
	assert_int_equal(site_examine(&c->examiner, &c->code,
	                              is_interrupted ? SITE_INTERRUPTED_AT : SITE_RETURNED_TO, address,
	                              &site),
	                 0);
	if (site.kind != SITE_INFERRED) {
		c->unknown++;
		return;
	}
	/* Rules that go by different registers may both be right. */
	if (site.rule->cfa.kind != truth.cfa.kind || site.rule->cfa.base != truth.cfa.base)
		return;
	*(site.rule->cfa.offset == truth.cfa.offset ? &c->right : &c->wrong) += 1;
	c->wrong_starts +=
		site.function_start && site.function_start - extent.start >= extent.end - extent.start;
}

static void compare_function(struct comparison *c, struct function_extent extent)
{
	struct code_reader reader = { &c->code };
	struct instruction instruction;
	uint64_t address = extent.start;

	for (; address < extent.end && code_reader_decode(&reader, address, &instruction);
	     address += instruction.size) {
		if (++c->instructions % STRIDE || instruction.operation == OPERATION_NOP)
			continue;
		compare_at(c, address, true);
		if (instruction_is_call(&instruction))
			compare_at(c, address + instruction.size, false);
	}
	c->functions++;
	c->misdecoded += address != extent.end;
}

static void agrees_with_unwind_data(void **state)
{
	scoped(free) struct comparison *c = calloc(1, sizeof(*c));

	loaded_file_init(&c->original, *state);
	loaded_file_init(&c->bare, *state);
	hide_unwind_data(&c->bare);
	c->code = (struct code){ CODE_OBJECT, c->bare.object, 1, &c->bare.memory.source };

	for (uint64_t address = 0; address < c->original.contents.size;) {
		struct function_extent extent = { address, address + 1 };

		if (object_find_function(c->original.object, &c->original.memory.source, address, &extent) ==
		    0)
			compare_function(c, extent);
		address = extent.end;
	}
	print_message(
		"%zu functions, %zu misdecoded; %zu rules right, %zu unknown, %zu wrong; %zu wrong starts\n",
		c->functions, c->misdecoded, c->right, c->unknown, c->wrong, c->wrong_starts);
	loaded_file_done(&c->original);
	loaded_file_done(&c->bare);

	assert_int_equal(c->misdecoded, 0);
	assert_true(c->right > 1000);
	assert_true(c->unknown < c->right / 10); /* mostly cold code that ends in a throw */
	assert_true(c->wrong < c->right / 100);
	assert_true(c->wrong_starts < c->right / 200);
}

#define FILE_TEST(path)                                                                                      \
	{                                                                                                    \
		path, agrees_with_unwind_data, .initial_state = (path)                                       \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FILE_TEST("/lib/x86_64-linux-gnu/libc.so.6"),
		FILE_TEST("/lib/x86_64-linux-gnu/libsqlite3.so.0"),
		FILE_TEST("/lib/x86_64-linux-gnu/libstdc++.so.6"),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
