/*
 * One unit's lines by address. libdw would keep every row, at about 44 bytes each, and mix in those of
 * code that the linker dropped. This keeps a bookmark every so many rows and runs the program from there.
 */
#pragma once

#include "symbol/child/line_header.h"
#include "symbol/child/range_index.h"

struct line_row {
	uint64_t address;
	uint32_t file, line, column;
	bool ends_sequence;
};

struct line_bookmark {
	struct line_row row;
	uint64_t program_left;
};

/* All zeros is a table without lines. */
struct line_table {
	struct line_header header;
	ARRAY(struct line_bookmark) bookmarks;
	struct range_index index;
};

/*
 * Leaves out the sequences that start below `code_start`, where linkers put what they have dropped.
 * After a failure the table has no lines.
 */
int line_table_load(struct line_table *table, struct dwarf_image *image, uint64_t offset,
                    const char *unit_directory, uint64_t code_start);
void line_table_done(struct line_table *table);

bool line_table_find(const struct line_table *table, uint64_t address, struct line_row *ret);
