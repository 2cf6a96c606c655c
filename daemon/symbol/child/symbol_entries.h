/* Where a file keeps a table of symbols, and how its entries are read. */
#pragma once

#include "symbol/elf_file.h"

struct symbol_entries {
	uint64_t offset, count;
	uint64_t names_offset, names_size;
};

/*
 * Finds the table of type SHT_SYMTAB or SHT_DYNSYM, the latter also in a file without section headers.
 * Returns -ENOENT if there is none, and -EBADMSG if it does not lie within the file.
 */
int symbol_entries_find(const struct elf_file *elf, uint32_t type, struct symbol_entries *ret);

enum {
	SYMBOL_ENTRIES_AT_ONCE = 1024
};

int symbol_entries_read(const struct elf_file *elf, const struct symbol_entries *entries, uint64_t first,
                        size_t count, Elf64_Sym *out);

/* Returns false if the name cannot be read. One that does not fit is cut short. */
bool symbol_entries_name(const struct elf_file *elf, const struct symbol_entries *entries, uint64_t offset,
                         char *out, size_t capacity);
