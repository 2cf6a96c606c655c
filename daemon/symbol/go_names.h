/*
 * Names, lines and inlined calls of Go code, as runtime/pprof would give them. They come from the
 * program's function table, which is smaller than its DWARF and cannot be stripped. It blocks.
 */
#pragma once

#include <stdint.h>

#include "base/scope.h"
#include "object/source.h"
#include "symbol/symbolizer.h"

struct go_names;

/* Borrows the source. Fails as go_table_new() does: -ENOENT means that there is no Go code. */
int go_names_new(const struct source *source, struct go_names **ret);
void go_names_free(struct go_names *names);
DEFINE_SCOPED(struct go_names *, go_names_free)

/*
 * Returns the number of lines, which are valid until the next call: 0 if the ELF address is not in
 * Go code, or -EBADMSG if the table is damaged there.
 */
int go_names_find(struct go_names *names, uint64_t address, const struct symbol_line **ret);
