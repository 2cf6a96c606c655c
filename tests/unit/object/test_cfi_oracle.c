/* Every row of real files' call frame tables, compared with what libdw makes of them. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <glob.h>

#include "base/cursor.h"
#include "base/text.h"
#include "loaded_file.h"
#include "unit.h"

static const struct location *find_saved(const struct frame_rule *rule, unsigned number)
{
	for (size_t i = 0; i < rule->count; i++)
		if (rule->saved[i].target == number)
			return &rule->saved[i];
	return NULL;
}

/* libdw gives each operation with its offset in the expression. */
static bool same_expression(const struct frame_rule *rule, const struct location *ours, const Dwarf_Op *ops,
                            size_t count)
{
	if (count && ops[0].atom == DW_OP_call_frame_cfa) {
		ops++;
		count--;
	}
	if (count && ops[count - 1].atom == DW_OP_stack_value)
		count--;
	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		struct cursor code = cursor_over(rule->expressions + ours->offset, ours->size);

		cursor_bytes(&code, op->offset);
		if (cursor_u8(&code) != op->atom)
			return false;
		if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31 &&
		    cursor_sleb128(&code) != (int64_t)op->number)
			return false;
	}
	return count > 0;
}

static bool same_cfa(const struct frame_rule *rule, Dwarf_Frame *frame)
{
	Dwarf_Op *ops;
	size_t count;

	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
	if (rule->cfa.kind == LOCATION_EXPRESSION)
		return same_expression(rule, &rule->cfa, ops, count);
	return count == 1 && ops[0].atom == DW_OP_bregx && ops[0].number == rule->cfa.base &&
	       (int64_t)ops[0].number2 == rule->cfa.offset;
}

static bool same_register(const struct frame_rule *rule, Dwarf_Frame *frame, unsigned number)
{
	const struct location *ours = find_saved(rule, number);
	Dwarf_Op storage[3], *ops;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, (int)number, storage, &ops, &count), 0);
	/* libdw fills in the ABI's defaults, which our rules leave unsaid. */
	if (!ours)
		return count == 0 || number == REGISTER_SP;

	bool is_value = count && ops[count - 1].atom == DW_OP_stack_value;
	int64_t offset = count > 1 && ops[1].atom == DW_OP_plus_uconst ? (int64_t)ops[1].number : 0;
	switch (ours->kind) {
	case LOCATION_UNDEFINED:
		return count == 0 && ops;
	case LOCATION_AT_CFA:
	case LOCATION_CFA:
		return count && ops[0].atom == DW_OP_call_frame_cfa && offset == ours->offset &&
		       is_value == (ours->kind == LOCATION_CFA);
	case LOCATION_REGISTER:
		return count == 1 && ops[0].atom == DW_OP_regx && ops[0].number == ours->base;
	default:
		return is_value == (ours->kind == LOCATION_EXPRESSION) &&
		       same_expression(rule, ours, ops, count);
	}
}

static void check_row(const struct loaded_file *file, Dwarf_Frame *frame, uint64_t address)
{
	struct function_extent extent;
	struct frame_rule rule;
	bool is_signal_frame;
	int r = object_find_rule(file->object, &file->memory.source, address, &extent, &rule);

	if (r < 0)
		fail_msg("no rule at %#lx: %s", address, strerror(-r));
	dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
	assert_int_equal(rule.is_signal_frame, is_signal_frame);
	if (rule.is_outermost) {
		Dwarf_Op storage[3], *ops;
		size_t count;

		assert_int_equal(dwarf_frame_register(frame, REGISTER_PC, storage, &ops, &count), 0);
		assert_true(count == 0 && ops);
		return;
	}
	if (!same_cfa(&rule, frame))
		fail_msg("the CFA differs at %#lx", address);
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		if (!same_register(&rule, frame, number))
			fail_msg("register %u differs at %#lx", number, address);
}

/* Checks the first and the last byte of each row, and that we have no rule where libdw has none. */
static size_t check_rows(const struct loaded_file *file, Dwarf_CFI *cfi, uint64_t address, uint64_t end)
{
	size_t rows = 0;

	while (address < end) {
		scoped(free) Dwarf_Frame *frame = NULL;
		struct function_extent extent;
		Dwarf_Addr row_end;

		if (dwarf_cfi_addrframe(cfi, address, &frame) != 0) {
			assert_int_equal(
				object_find_function(file->object, &file->memory.source, address, &extent),
				-ENOENT);
			address++;
			continue;
		}
		dwarf_frame_info(frame, NULL, &row_end, NULL);
		check_row(file, frame, address);
		check_row(file, frame, row_end - 1);
		address = row_end;
		rows++;
	}
	return rows;
}

static void agrees_with_libdw(void **state)
{
	scoped_value(loaded_file_done) struct loaded_file file = { 0 };
	scoped_value(globfree) glob_t paths = { 0 };
	char build_id[129];
	const void *id;
	GElf_Phdr segment;
	size_t rows = 0;

	assert_int_equal(glob(*state, 0, NULL, &paths), 0);
	loaded_file_init(&file, paths.gl_pathv[0]);
	assert_null(object_damage(file.object));

	Elf *elf = elf_memory((char *)file.contents.bytes, file.contents.size);
	ssize_t id_size = dwelf_elf_gnu_build_id(elf, &id);
	assert_in_range(id_size, 1, 64);
	text_from_bytes_hex(build_id, id, id_size);
	assert_string_equal(object_build_id(file.object), build_id);

	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
			rows += check_rows(&file, cfi, segment.p_vaddr, segment.p_vaddr + segment.p_filesz);
	dwarf_cfi_end(cfi);
	elf_end(elf);
	print_message("%zu rows\n", rows);
	assert_true(rows > 1000);
}

#define FILE_TEST(path)                                                                                      \
	{                                                                                                    \
		path, agrees_with_libdw, .initial_state = (path)                                             \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FILE_TEST("/lib/x86_64-linux-gnu/libc.so.6"),
		FILE_TEST("/lib64/ld-linux-x86-64.so.2"),
		FILE_TEST("/lib/x86_64-linux-gnu/libstdc++.so.6"),
		FILE_TEST("/lib/x86_64-linux-gnu/libcrypto.so.3"),
		FILE_TEST("/usr/lib/gcc/x86_64-linux-gnu/*/cc1"),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
