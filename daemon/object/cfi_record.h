/*
 * The records of .eh_frame and .debug_frame: an FDE for each function, and the CIEs that they share.
 * Functions here fail with -EBADMSG for damaged data, or as source_fetch() does.
 */
#pragma once

#include <stdbool.h>

#include "base/cursor.h"
#include "object/object.h"

struct cfi_section {
	struct file_range range; /* may run on past the last record */
	uint64_t elf_address;
	bool is_debug_frame;
	uint8_t pointer_size;
};

/* Positions count from the start of the section. */
struct cfi_span {
	uint64_t position, end;
};

struct cie {
	uint64_t position;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_register;
	uint8_t pointer_encoding;
	bool has_augmentation_data;
	bool is_signal_frame;
	struct cfi_span instructions;
};

struct fde {
	struct cfi_section section;
	struct cie cie;
	struct function_extent extent;
	struct cfi_span instructions;
};

enum cfi_record_kind {
	CFI_TERMINATOR,
	CFI_CIE,
	CFI_FDE,
};

/* Returns the kind of the record at `position`, or an error. */
int cfi_skip_record(const struct cfi_section *section, const struct source *source, uint64_t position,
                    uint64_t *ret_next);

/* `fde` is zeros or an earlier FDE of this section, whose CIE is used again if it is the same. */
int cfi_read_fde(const struct cfi_section *section, const struct source *source, uint64_t position,
                 struct fde *fde);

/* Reads a DW_EH_PE_ number that lies at `elf_address`. An encoding that makes no sense fails the cursor. */
uint64_t cfi_pointer(struct cursor *cursor, uint8_t encoding, uint8_t pointer_size, uint64_t elf_address);
