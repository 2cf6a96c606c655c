/* Lines and inlined calls from a file's DWARF. A unit is read when an address in it is first asked for. */
#pragma once

#include "symbol/child/budget.h"
#include "symbol/child/found_lines.h"
#include "symbol/elf_file.h"

struct dwarf_names;

/*
 * `shared` holds what dwz moved out of `elf`, and need not be open. Returns -EFBIG if the budget has no room.
 * Other files are not pushed out for it: they would soon push back, and each turn costs an unpacking.
 */
int dwarf_names_new(const struct elf_file *elf, const struct elf_file *shared, const struct budget *budget,
                    struct dwarf_names **ret, struct error *err);
void dwarf_names_free(struct dwarf_names *names);

/* Takes the same files again. Returns false if one that is needed is not open. Detach in any case. */
bool dwarf_names_attach(struct dwarf_names *names, const struct elf_file *elf, const struct elf_file *shared);
void dwarf_names_detach(struct dwarf_names *names);

/*
 * Adds to an empty `found`. The outermost line's system name is NULL if only its place is known. The texts
 * are valid until detaching.
 */
void dwarf_names_find(struct dwarf_names *names, uint64_t address, struct found_lines *found);

/* Visits the system name of each inlined call. */
void dwarf_names_each_inlined(struct dwarf_names *names, void (*visit)(void *context, const char *name),
                              void *context);

/* What was found wrong so far, or NULL. */
const char *dwarf_names_problem(const struct dwarf_names *names);
