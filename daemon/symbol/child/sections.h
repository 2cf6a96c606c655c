/* The contents of sections, which may be compressed. */
#pragma once

#include "base/buffer.h"
#include "symbol/elf_file.h"

enum section_packing {
	SECTION_PLAIN,
	SECTION_ZLIB,
	SECTION_ZSTD,
};

struct section_contents {
	enum section_packing packing;
	uint64_t offset, packed_size; /* in the file */
	uint64_t size;
};

/* Returns -EBADMSG if the section is not within the file, and -ENOTSUP for an unknown compression. */
int section_describe(const struct elf_file *elf, const Elf64_Shdr *section, struct section_contents *ret);

/* Fills all `contents->size` bytes, or returns -EBADMSG. */
int section_unpack(const struct elf_file *elf, const struct section_contents *contents, void *out);

/* For MiniDebugInfo. `limit` bounds the result and the decoder's own memory, each. */
int section_unpack_xz(const struct elf_file *elf, const Elf64_Shdr *section, uint64_t limit,
                      struct buffer *out);
