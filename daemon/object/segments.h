/* The loadable segments of an ELF image, as far as its file holds them. */
#pragma once

#include "base/array.h"
#include "object/elf_headers.h"
#include "object/object.h"

struct segments {
	ARRAY(struct object_segment) code, data;
	bool are_cut_short; /* the file ends before they do */
};

/* Returns 0 or -ENOMEM. */
int segments_init(struct segments *segments, const struct elf_headers *headers, uint64_t file_size);
void segments_done(struct segments *segments);

/* The segment that holds an address, or NULL. */
const struct object_segment *segments_find_code(const struct segments *segments, uint64_t elf_address);
const struct object_segment *segments_find(const struct segments *segments, uint64_t elf_address);

/* The part of the file from an address to the end of its segment; empty if no segment holds it. */
struct file_range segments_rest(const struct segments *segments, uint64_t elf_address);

/* The segment that an executable mapping of this part of the file is there for, or NULL. */
const struct object_segment *segments_choose(const struct segments *segments, struct file_range mapped);
