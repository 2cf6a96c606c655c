#include "symbol/child/page_shelf.h"

#include <string.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/arith.h"
#include "base/scope.h"
#include "symbol/child/must.h"

enum {
	CHUNK_BYTES = 64 * KIB, /* a multiple of every size of page */
	PACKING_LEVEL = 1,
};

struct shelved_chunk {
	void *packed;
	uint32_t packed_bytes;
	uint32_t fetched_pages; /* a bit for each */
};

static void map_blank(void *start, size_t size, int protection)
{
	if (mmap(start, size, protection, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
		exit_for_memory();
}

/* With buffers that suffice and input of its own, zstd fails only for lack of memory. */
static size_t must_succeed(size_t result)
{
	if (ZSTD_isError(result))
		exit_for_memory();
	return result;
}

static size_t chunk_count(const struct page_shelf *shelf)
{
	return align_up(shelf->size, CHUNK_BYTES) / CHUNK_BYTES;
}

void page_shelf_init(struct page_shelf *shelf, void *start, size_t size)
{
	size_t room = ZSTD_compressBound(CHUNK_BYTES);
	scoped(free) void *packed = must_allocate(malloc(room));
	ZSTD_CCtx *context = must_allocate(ZSTD_createCCtx());

	*shelf = (struct page_shelf){ start, size };
	shelf->chunks = must_allocate(calloc(chunk_count(shelf) ?: 1, sizeof(*shelf->chunks)));
	for (size_t offset = 0; offset < size; offset += CHUNK_BYTES) {
		struct shelved_chunk *chunk = &shelf->chunks[offset / CHUNK_BYTES];
		size_t bytes = min(size - offset, (size_t)CHUNK_BYTES);

		chunk->packed_bytes = must_succeed(ZSTD_compressCCtx(
			context, packed, room, shelf->start + offset, bytes, PACKING_LEVEL));
		map_blank(shelf->start + offset, bytes, PROT_NONE);
		chunk->packed =
			memcpy(must_allocate(malloc(chunk->packed_bytes)), packed, chunk->packed_bytes);
	}
	ZSTD_freeCCtx(context);
}

void page_shelf_done(struct page_shelf *shelf)
{
	for (size_t i = 0; i < chunk_count(shelf); i++)
		free(shelf->chunks[i].packed);
	free(shelf->chunks);
	*shelf = (struct page_shelf){ 0 };
}

/* The offsets lie in one chunk. */
static void fetch_pages(struct page_shelf *shelf, size_t first, size_t past)
{
	struct shelved_chunk *chunk = &shelf->chunks[first / CHUNK_BYTES];
	size_t page_bytes = getpagesize();
	scoped(free) uint8_t *plain = NULL;

	for (size_t offset = align_down(first, page_bytes); offset < past; offset += page_bytes) {
		uint32_t bit = 1U << offset % CHUNK_BYTES / page_bytes;

		if (chunk->fetched_pages & bit)
			continue;
		if (!plain) {
			plain = must_allocate(malloc(CHUNK_BYTES));
			must_succeed(ZSTD_decompress(plain, CHUNK_BYTES, chunk->packed, chunk->packed_bytes));
		}
		map_blank(shelf->start + offset, page_bytes, PROT_READ | PROT_WRITE);
		memcpy(shelf->start + offset, plain + offset % CHUNK_BYTES, page_bytes);
		chunk->fetched_pages |= bit;
	}
	if (chunk->fetched_pages + 1 == 1U << CHUNK_BYTES / page_bytes)
		free(take(chunk->packed));
}

void page_shelf_fetch(struct page_shelf *shelf, uint64_t offset, uint64_t size)
{
	uint64_t past = offset < shelf->size ? offset + min(size, shelf->size - offset) : 0;

	for (uint64_t next; offset < past; offset = next) {
		next = min(align_down(offset, CHUNK_BYTES) + CHUNK_BYTES, past);
		fetch_pages(shelf, offset, next);
	}
}
