/*
 * Where the parts of a Go program's function table (.gopclntab) are. The table's own header is not
 * enough: the start of the code and the inline trees are known only to the runtime's `moduledata`,
 * which is found by its pointer to the header.
 */
#pragma once

#include "object/go_image.h"
#include "object/object.h"

enum go_table_format {
	GO_FORMAT_1_18,
	GO_FORMAT_1_20, /* adds start lines */
};

/* Every range lies within the file. */
struct go_module {
	enum go_table_format format;
	uint32_t function_count;
	uint64_t text_address; /* what function entries count from */
	struct file_range names, unit_files, files, pc_values;
	struct file_range functions; /* a sorted directory with one entry more, then the records */
	struct file_range function_data;
};

struct go_directory_entry {
	uint32_t entry, record_offset;
};

/* Blocks. Returns -ENOENT if there is no table that can be trusted. */
int go_module_find(const struct go_image *image, struct go_module *ret);
