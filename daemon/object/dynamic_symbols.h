/* Finds an exported symbol by its name, as the loader does: no section headers are needed. */
#pragma once

#include "object/segments.h"

/* Parts of the file; empty if it lacks them. */
struct dynamic_symbols {
	struct file_range symbols, names, gnu_hash, sysv_hash;
};

/* A file whose dynamic segment is missing or damaged gets no symbols. */
void dynamic_symbols_init(struct dynamic_symbols *table, const struct elf_headers *headers,
                          const struct segments *segments, const struct source *source);

/* As object_find_symbol(). */
int dynamic_symbols_find(const struct dynamic_symbols *table, const struct source *source, const char *name,
                         struct object_symbol *ret);
