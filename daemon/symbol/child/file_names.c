#include "symbol/child/file_names.h"

#include "symbol/child/dwarf_names.h"
#include "symbol/child/go_names.h"
#include "symbol/child/must.h"
#include "symbol/child/plt.h"
#include "symbol/child/sections.h"
#include "symbol/child/symbol_table.h"

/* In the order in which they are searched. */
enum table_kind {
	TABLE_OWN,
	TABLE_DEBUG,
	TABLE_MINI_DEBUG, /* leaves out what is exported */
	TABLE_EXPORTS,
	TABLE_COUNT,
};

struct file_names {
	const struct budget *budget;
	struct elf_file files[QUESTION_FILE_COUNT]; /* open only while attached */
	struct file_stamp debug_stamp, shared_stamp;
	bool binary_was_read, dwarf_was_read;
	struct symbol_table tables[TABLE_COUNT];
	struct dwarf_names *dwarf;
	bool dwarf_is_attached;
	struct go_table *go_table;
	bool dwarf_is_deferred; /* Go code needs none, so it waits for an address in other code */
	struct error problem, dwarf_problem;
};

struct file_names *file_names_new(const struct budget *budget)
{
	struct file_names *names = must_allocate(calloc(1, sizeof(*names)));

	names->budget = budget;
	return names;
}

void file_names_free(struct file_names *names)
{
	if (!names)
		return;
	for (int i = 0; i < TABLE_COUNT; i++)
		symbol_table_done(&names->tables[i]);
	dwarf_names_free(names->dwarf);
	go_table_free(names->go_table);
	free(names);
}

static void load_table(struct file_names *names, enum table_kind kind, const struct elf_file *elf)
{
	const char *whose = kind == TABLE_DEBUG ? "its debug file's" : "its";

	if (elf->headers.sections_are_damaged)
		error_write(&names->problem, 0, "%s section headers are damaged", whose);
	if (symbol_table_load(&names->tables[kind], elf, kind == TABLE_EXPORTS ? SHT_DYNSYM : SHT_SYMTAB) ==
	    -EBADMSG)
		error_write(&names->problem, 0, "%s symbol table is damaged", whose);
}

static void load_mini_debug_info(struct file_names *names, const struct elf_file *binary)
{
	const Elf64_Shdr *section = elf_headers_section(&binary->headers, ".gnu_debugdata");
	scoped_value(buffer_done) struct buffer image = { 0 };
	scoped_value(elf_file_done) struct elf_file elf = { 0 };

	if (!section)
		return;
	if (section_unpack_xz(binary, section, names->budget->limit_bytes / 4, &image) < 0 ||
	    elf_file_open_memory(&elf, image.bytes, image.size) < 0)
		error_write(&names->problem, 0, "its MiniDebugInfo is damaged or too large");
	else
		load_table(names, TABLE_MINI_DEBUG, &elf);
	names->tables[TABLE_MINI_DEBUG].lists_all_code = false;
}

static bool has_table(const struct file_names *names, enum table_kind kind)
{
	return names->tables[kind].functions.count > 0;
}

static void read_binary(struct file_names *names, const struct elf_file *binary)
{
	load_table(names, TABLE_OWN, binary);
	if (!has_table(names, TABLE_OWN) && !has_table(names, TABLE_DEBUG))
		load_mini_debug_info(names, binary);
	load_table(names, TABLE_EXPORTS, binary);
	int r = go_table_new(&binary->headers, elf_file_source(binary), &names->go_table);
	must_have_memory(r);
	if (r == -EBADMSG)
		error_write(&names->problem, 0, GO_TABLE_DAMAGE);
	names->binary_was_read = true;
}

/* Whether a file is at hand that is not the one last seen, as after a download or an installation. */
static bool is_new(const struct elf_file *elf, struct file_stamp *last)
{
	bool changed = elf->is_open && !file_stamp_equal(elf->stamp, *last);

	if (changed)
		*last = elf->stamp;
	return changed;
}

static void attach_dwarf(struct file_names *names)
{
	const struct elf_file *owner = &names->files[QUESTION_BINARY],
			      *shared = &names->files[QUESTION_SHARED];

	if (!elf_file_debug_section(owner, "info"))
		owner = &names->files[QUESTION_DEBUG];
	if (!names->dwarf_was_read && elf_file_debug_section(owner, "info")) {
		names->dwarf_problem.message[0] = '\0';
		/* There may be room next time. */
		names->dwarf_was_read = dwarf_names_new(owner, shared, names->budget, &names->dwarf,
		                                        &names->dwarf_problem) != -EFBIG;
	}
	names->dwarf_is_attached = names->dwarf && dwarf_names_attach(names->dwarf, owner, shared);
}

void file_names_attach(struct file_names *names, const int fds[QUESTION_FILE_COUNT], uint64_t base,
                       bool with_lines)
{
	struct elf_file *binary = &names->files[QUESTION_BINARY], *debug = &names->files[QUESTION_DEBUG];

	for (int i = 0; i < QUESTION_FILE_COUNT; i++)
		if (fds[i] >= 0)
			must_have_memory(
				elf_file_open(&names->files[i], fds[i], i == QUESTION_BINARY ? base : 0));

	bool new_debug_file = is_new(debug, &names->debug_stamp);
	if (new_debug_file) {
		symbol_table_done(&names->tables[TABLE_DEBUG]);
		load_table(names, TABLE_DEBUG, debug);
	}
	if (binary->is_open && !names->binary_was_read)
		read_binary(names, binary);

	if (is_new(&names->files[QUESTION_SHARED], &names->shared_stamp) || new_debug_file) {
		dwarf_names_free(take(names->dwarf));
		names->dwarf_was_read = false;
		names->dwarf_problem.message[0] = '\0';
	}
	names->dwarf_is_deferred = with_lines && names->go_table;
	if (with_lines && !names->dwarf_is_deferred)
		attach_dwarf(names);
}

void file_names_detach(struct file_names *names)
{
	if (names->dwarf)
		dwarf_names_detach(names->dwarf);
	names->dwarf_is_attached = false;
	for (int i = 0; i < QUESTION_FILE_COUNT; i++)
		elf_file_done(&names->files[i]);
}

static const char *symbol_at(const struct file_names *names, uint64_t address, const char *hint,
                             struct found_lines *found)
{
	const struct elf_file *binary = &names->files[QUESTION_BINARY],
			      *debug = &names->files[QUESTION_DEBUG];
	const char *name = plt_name(binary, &names->tables[TABLE_EXPORTS], address, found);

	for (int i = 0; i < TABLE_COUNT && !name; i++)
		name = symbol_table_find(&names->tables[i], i == TABLE_DEBUG ? debug : binary, address, hint,
		                         found);
	return name;
}

/*
 * DWARF gives the lines and the inlined calls, but the outermost name comes from a symbol where there is
 * one: a function is then called the same with and without debug data, and by its public alias.
 */
static void find_native(struct file_names *names, uint64_t address, struct found_lines *found)
{
	if (names->dwarf_is_attached)
		dwarf_names_find(names->dwarf, address, found);
	if (found->count == 0)
		found->lines[found->count++] = (struct symbol_line){ .file = "" };

	struct symbol_line *outermost = &found->lines[found->count - 1];
	outermost->system_name =
		symbol_at(names, address, outermost->system_name, found) ?: outermost->system_name;
	if (!outermost->system_name)
		found->count = 0;
}

static bool find_go(struct file_names *names, uint64_t address, struct found_lines *found)
{
	const struct elf_file *binary = &names->files[QUESTION_BINARY];

	if (!names->go_table || !binary->is_open)
		return false;
	int r = go_names_find(names->go_table, elf_file_source(binary), address, found);
	if (r == -EBADMSG)
		error_write(&names->problem, 0, GO_TABLE_DAMAGE);
	return r == 0;
}

/* A source that knows some addresses better than DWARF and symbols do is asked here, before them. */
void file_names_find(struct file_names *names, uint64_t address, struct found_lines *found)
{
	found->count = 0;
	if (find_go(names, address, found))
		return;
	if (names->dwarf_is_deferred) {
		names->dwarf_is_deferred = false;
		attach_dwarf(names);
	}
	find_native(names, address, found);
}

void file_names_search(struct file_names *names, struct function_search *search)
{
	const struct elf_file *binary = &names->files[QUESTION_BINARY];

	if (!binary->is_open || binary->headers.is_32_bit)
		return;
	function_search_begin(search, binary, names->go_table);
	for (int i = search->flags & QUERY_ONLY_EXPORTS ? TABLE_EXPORTS : 0; i < TABLE_COUNT; i++)
		symbol_table_each(&names->tables[i],
		                  i == TABLE_DEBUG ? &names->files[QUESTION_DEBUG] : binary,
		                  function_search_symbol, search);
	if (names->dwarf_is_attached)
		dwarf_names_each_inlined(names->dwarf, function_search_inlined, search);
}

enum symbol_detail file_names_detail(const struct file_names *names)
{
	if (names->dwarf_is_attached || names->go_table)
		return SYMBOL_DETAIL_LINES;
	if (has_table(names, TABLE_OWN) || has_table(names, TABLE_DEBUG) ||
	    has_table(names, TABLE_MINI_DEBUG))
		return SYMBOL_DETAIL_SYMBOLS;
	return has_table(names, TABLE_EXPORTS) ? SYMBOL_DETAIL_EXPORTS : SYMBOL_DETAIL_NONE;
}

const char *file_names_problem(const struct file_names *names)
{
	if (names->problem.message[0])
		return names->problem.message;
	if (names->dwarf && dwarf_names_problem(names->dwarf))
		return dwarf_names_problem(names->dwarf);
	return names->dwarf_problem.message;
}
