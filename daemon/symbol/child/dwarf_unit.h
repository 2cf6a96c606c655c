/* The functions, inlined calls and lines of one compilation unit. */
#pragma once

#include "symbol/child/found_lines.h"
#include "symbol/child/line_table.h"

struct dwarf_unit {
	struct range_index functions; /* the values are offsets within the unit */
	struct line_table lines;
	bool is_skeleton; /* the rest is in a .dwo file */
	bool is_damaged;
};

/* Adds the addresses of an entry, but for those below `code_start`. Returns false for damage. */
bool dwarf_add_ranges(struct range_index *index, Dwarf_Die *die, uint64_t code_start, uint32_t value);

/* `root` is the unit's own entry. */
struct dwarf_unit *dwarf_unit_new(struct dwarf_image *image, Dwarf_Die *root, uint64_t code_start);
void dwarf_unit_free(struct dwarf_unit *unit);

/* As dwarf_names_find(). */
void dwarf_unit_find(struct dwarf_unit *unit, Dwarf_Die *root, uint64_t address, struct found_lines *found);

/* As dwarf_names_each_inlined(), below an entry that lies so deep in its unit. */
void dwarf_each_inlined(Dwarf_Die *scope, int depth, void (*visit)(void *context, const char *name),
                        void *context);
