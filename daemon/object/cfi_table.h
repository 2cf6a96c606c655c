/*
 * Finds the FDE for an address. The sorted table in .eh_frame_hdr is searched where it lies; for a
 * section that has none, one like it is built in memory.
 */
#pragma once

#include "base/array.h"
#include "object/cfi_record.h"
#include "object/segments.h"

struct cfi_entry {
	int32_t start; /* of the function, from the table's base address */
	int32_t fde;   /* in the file's table likewise; in ours, its position in the section */
};

/* All zeros is a table that holds nothing. */
struct cfi_table {
	struct cfi_section section;
	uint64_t base_address;

	struct file_range in_file; /* the entries, unless they are in memory */
	ARRAY(struct cfi_entry) in_memory;
};

/* These block. After -EBADMSG the table holds what could be made out. A missing section is no error. */
int cfi_table_init_eh_frame(struct cfi_table *table, const struct elf_headers *headers,
                            const struct segments *segments, const struct source *source);
int cfi_table_init_debug_frame(struct cfi_table *table, const struct elf_headers *headers,
                               const struct segments *segments, const struct source *source);
void cfi_table_done(struct cfi_table *table);

/* -ENOENT if no FDE covers the address; otherwise fails as cfi_read_fde() does. */
int cfi_table_find(const struct cfi_table *table, const struct segments *segments,
                   const struct source *source, uint64_t elf_address, struct fde *ret);
