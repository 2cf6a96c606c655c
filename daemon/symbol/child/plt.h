/* The stubs through which a file calls into others. They have no symbols of their own. */
#pragma once

#include "symbol/child/found_lines.h"
#include "symbol/child/symbol_table.h"

/*
 * "name@plt" if the address is in such a stub, or NULL. `exports` is the file's dynamic symbol table,
 * which names the file's own indirect functions.
 */
const char *plt_name(const struct elf_file *elf, const struct symbol_table *exports, uint64_t address,
                     struct found_lines *storage);

/* For each kind of processor: the GOT slot that the stub at an address in the section jumps through. */
bool plt_stub_slot(const struct elf_file *elf, const Elf64_Shdr *section, uint64_t address, uint64_t *ret);
