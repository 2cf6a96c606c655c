/* The header of one unit's line program, for DWARF 2 to 5. It points into the image that it was read from. */
#pragma once

#include "base/array.h"
#include "symbol/child/dwarf_image.h"

struct line_file {
	const char *name;
	uint64_t directory;
};

struct line_files {
	struct line_file *items;
	size_t count, capacity;
};

struct line_header {
	uint16_t version;
	uint8_t instruction_bytes, line_range, opcode_base;
	int8_t line_base;
	const uint8_t *operand_counts;        /* of the standard opcodes, from opcode 1 */
	struct line_files directories, files; /* numbered from 0 in every version */
	struct cursor program;
};

/* Needs line_header_done() even after a failure. `unit_directory` may be NULL. */
int line_header_read(struct line_header *header, struct dwarf_image *image, uint64_t offset,
                     const char *unit_directory);
void line_header_done(struct line_header *header);

/* Writes "" if there is no such file. */
void line_header_path(const struct line_header *header, uint64_t file, char *out, size_t capacity);
