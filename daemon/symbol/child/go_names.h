/*
 * Names, lines and inlined calls of Go code, as runtime/pprof would give them. They come from the
 * program's function table, which is smaller than its DWARF and cannot be stripped.
 */
#pragma once

#include "object/go_table.h"
#include "symbol/child/found_lines.h"

/* Fails as the table's look-ups do, and then finds no lines: -ENOENT means that it is not Go code. */
int go_names_find(const struct go_table *table, const struct source *source, uint64_t address,
                  struct found_lines *found);
