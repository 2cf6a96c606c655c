/*
 * A file's DWARF, laid out in memory as a small ELF image of its own for libdw to read. Left to itself,
 * libdw would keep the file mapped for as long as its handle lives, inflate sections that only a debugger
 * needs, and fail on zstd. Here compressed and small sections are copied, and the others are mapped only
 * while the image is attached, always at the same addresses, so that the handle stays valid.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "symbol/child/page_shelf.h"
#include "symbol/child/sections.h"

/* So little is copied even if it could be mapped, and then still serves when the file is gone. */
#define DWARF_ALWAYS_COPIED_BYTES (UINT64_C(512) << 10)

enum dwarf_section {
	DWARF_INFO,
	DWARF_ABBREV,
	DWARF_STR,
	DWARF_STR_OFFSETS,
	DWARF_ADDR,
	DWARF_RANGES,
	DWARF_RNGLISTS,
	DWARF_LINE,
	DWARF_LINE_STR,
	DWARF_SECTION_COUNT,
};

struct dwarf_image_section {
	struct section_contents contents;
	uint64_t position; /* in the image */
	bool is_mapped;
	struct page_shelf shelf;
};

/* libdw's handle on some of the units, whose offsets count from the first of them. */
struct dwarf_view {
	Elf *elf;
	Dwarf *dwarf;
};

/* All zeros is an image that was never made. */
struct dwarf_image {
	struct dwarf_image_section sections[DWARF_SECTION_COUNT];
	struct file_stamp stamp; /* of the file */
	uint64_t copied_bytes;
	uint8_t *bytes;
	uint64_t size;
	bool is_attached;
	struct dwarf_view whole;
};

/* Decides on the layout, and so on `copied_bytes`, without reading the sections. */
int dwarf_image_plan(struct dwarf_image *image, const struct elf_file *elf);

/* Makes the planned image and leaves it attached. */
int dwarf_image_load(struct dwarf_image *image, const struct elf_file *elf);
void dwarf_image_done(struct dwarf_image *image);

/* Returns false if the image needs its file and `elf` is not that. It must not be read then. */
bool dwarf_image_attach(struct dwarf_image *image, const struct elf_file *elf);
void dwarf_image_detach(struct dwarf_image *image);

/* Gives back the file's pages that reading has brought in. The image stays attached. */
void dwarf_image_release_pages(const struct dwarf_image *image);

/* Over a range of .debug_info. Needs dwarf_view_done() even after a failure, and before the image is done. */
bool dwarf_view_init(struct dwarf_view *view, struct dwarf_image *image, uint64_t offset, uint64_t size);
void dwarf_view_done(struct dwarf_view *view);

/* Compresses the copies of .debug_info, .debug_abbrev and .debug_line. Fetch each part before reading it. */
void dwarf_image_shelve(struct dwarf_image *image);
void dwarf_image_fetch(struct dwarf_image *image, enum dwarf_section section, uint64_t offset, uint64_t size);

struct cursor dwarf_image_section(const struct dwarf_image *image, enum dwarf_section section);
