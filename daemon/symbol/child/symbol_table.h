/* The functions in an ELF symbol table, by address. All zeros is an empty table. */
#pragma once

#include "symbol/child/found_lines.h"
#include "symbol/child/range_index.h"
#include "symbol/child/symbol_entries.h"

struct symbol_table {
	struct range_index functions;
	struct range_index labels; /* without a size: each as far as it could reach */
	bool lists_all_code;       /* so that the next symbol is where a label's code ends */
	struct symbol_entries entries;
	char *names; /* NULL if they are so many that they stay in the file */
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. Returns 0, -ENOENT if there is no such table, or -EBADMSG. */
int symbol_table_load(struct symbol_table *table, const struct elf_file *elf, uint32_t type);
void symbol_table_done(struct symbol_table *table);

/*
 * The name of the function whose extent holds the address, without its version, or NULL. `elf` is the
 * table's file, and need not be open. Among aliases that look equally public, `hint` wins; it may be NULL.
 */
const char *symbol_table_find(const struct symbol_table *table, const struct elf_file *elf, uint64_t address,
                              const char *hint, struct found_lines *storage);

struct function_symbol {
	const char *name; /* without its version */
	uint64_t address, size;
	bool is_indirect;
};

/* Visits the functions that have a size. */
void symbol_table_each(const struct symbol_table *table, const struct elf_file *elf,
                       void (*visit)(void *context, const struct function_symbol *symbol), void *context);
