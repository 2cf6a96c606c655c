/* Sifts a file's functions for those that a query wants, and says of each where it can be probed. */
#pragma once

#include "base/cursor.h"
#include "object/go_table.h"
#include "object/segments.h"
#include "symbol/child/name_patterns.h"
#include "symbol/child/symbol_table.h"

struct function_search {
	struct name_patterns patterns;
	unsigned flags; /* enum query_flag */
	uint64_t base;
	const struct elf_file *binary;
	const struct go_table *go_table;
	struct segments segments;

	struct intern seen; /* of inlined names, and of what is encoded */
	struct buffer encoded;
	size_t count;
	bool has_more;
};

/* `search` starts as zeros. Borrows the patterns, each of which ends in a NUL. */
void function_search_init(struct function_search *search, struct cursor patterns, unsigned flags,
                          uint64_t base);
void function_search_done(struct function_search *search);

/* Comes first, and goes through the Go table, which may be NULL. */
void function_search_begin(struct function_search *search, const struct elf_file *binary,
                           const struct go_table *go_table);

/* Visitors, whose context is the search. */
void function_search_symbol(void *context, const struct function_symbol *symbol);
void function_search_inlined(void *context, const char *system_name);

/* What follows the problem in a reply. */
void function_search_encode(struct function_search *search, struct buffer *out);
