/*
 * An ELF file as a place to search for Go's tables, which no program header points to and whose
 * sections an external linker may have merged into others. Everything here blocks.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "object/elf_headers.h"
#include "object/source.h"

struct go_image {
	const struct source *source;
	const struct elf_headers *headers;
	uint64_t relocations_offset, relocations_size;
	/* File offsets that section headers gave, or 0. */
	uint64_t table_offset, build_info_offset;
};

/* Borrows both. Returns -ENOENT if the headers are enough to tell that this is no 64-bit Go program. */
int go_image_open(const struct elf_headers *headers, const struct source *source, struct go_image *ret);

/* These return -ERANGE if no segment holds the place. */
int go_image_offset_of(const struct go_image *image, uint64_t elf_address, uint64_t *ret);
int go_image_address_of(const struct go_image *image, uint64_t offset, uint64_t *ret);

struct go_search {
	const void *needle;
	size_t size, alignment;
	/* Returns 0 to end the search, -ENOENT to go on, or an error. */
	int (*try)(void *context, uint64_t offset);
	void *context;
};

/* Searches the segments whose flags include `flags`, code last. -ENOENT if nothing is accepted. */
int go_image_search(const struct go_image *image, uint32_t flags, const struct go_search *search);

/* Tries each place in writable data that holds `elf_address` once the loader has relocated it. */
int go_image_find_pointer(const struct go_image *image, uint64_t elf_address,
                          int (*try)(void *context, uint64_t offset), void *context);

/* Reads words as the loader would leave them at a bias of 0. */
int go_image_read_words(const struct go_image *image, uint64_t offset, uint64_t *words, size_t count);
