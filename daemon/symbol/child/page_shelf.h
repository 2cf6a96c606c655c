/*
 * Anonymous memory that nothing writes to any more, kept compressed. Pages come back at their old addresses,
 * and then stay, so none is paid for twice. To touch one that has not been fetched is a crash.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* All zeros is a shelf that holds nothing. */
struct page_shelf {
	uint8_t *start;
	size_t size;
	struct shelved_chunk *chunks;
};

/* Takes whole pages, which stay the caller's to unmap. */
void page_shelf_init(struct page_shelf *shelf, void *start, size_t size);
void page_shelf_done(struct page_shelf *shelf);

/* Makes readable as much of the range as lies on the shelf. */
void page_shelf_fetch(struct page_shelf *shelf, uint64_t offset, uint64_t size);
