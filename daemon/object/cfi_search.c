#include "object/cfi_search.h"

#include "base/arith.h"
#include "object/cfi_record.h"

enum {
	MAX_SEARCHED_BYTES = 256 * MIB,
	MAX_CANDIDATES = 1024,
	CHUNK_BYTES = 16 * KIB,
	RECORDS_TO_CHECK = 8,
	LENGTH_BYTES = 4,
};

/* What follows the length in the first record: the ID of a CIE, version 1, and an augmentation. */
static const uint8_t CIE_MARK[] = { 0, 0, 0, 0, 1, 'z' };

struct search {
	const struct segments *segments;
	const struct source *source;
	uint8_t pointer_size;
	uint64_t searched_bytes;
	unsigned candidates;
};

/* Whether a chain of records starts here whose functions lie in this file's code. */
static bool starts_eh_frame(const struct search *search, uint64_t elf_address)
{
	struct cfi_section section = {
		.range = segments_rest(search->segments, elf_address),
		.elf_address = elf_address,
		.pointer_size = search->pointer_size,
	};
	struct fde fde = { 0 };
	uint64_t position = 0;

	for (unsigned count = 0; count < RECORDS_TO_CHECK && position < section.range.size; count++) {
		uint64_t next;
		int kind = cfi_skip_record(&section, search->source, position, &next);

		if (kind < 0)
			return false;
		if (kind == CFI_TERMINATOR)
			break;
		if (kind == CFI_FDE && (cfi_read_fde(&section, search->source, position, &fde) < 0 ||
		                        !segments_find_code(search->segments, fde.extent.start)))
			return false;
		position = next;
	}
	return fde.extent.end != 0;
}

static int search_segment(struct search *search, const struct object_segment *segment, uint64_t *ret)
{
	uint8_t chunk[CHUNK_BYTES + sizeof(CIE_MARK) - 1];

	for (uint64_t done = LENGTH_BYTES; done < segment->file_size; done += CHUNK_BYTES) {
		size_t size = min(sizeof(chunk), segment->file_size - done);
		int r = source_fetch(search->source, segment->file_offset + done, chunk, size);

		if (r < 0)
			return r;
		for (const uint8_t *mark = chunk;
		     (mark = memmem(mark, chunk + size - mark, CIE_MARK, sizeof(CIE_MARK))); mark++) {
			*ret = segment->elf_address + done + (mark - chunk) - LENGTH_BYTES;
			if (++search->candidates > MAX_CANDIDATES)
				return -ENOENT;
			if (starts_eh_frame(search, *ret))
				return 0;
		}
		search->searched_bytes += size;
		if (search->searched_bytes > MAX_SEARCHED_BYTES)
			break;
	}
	return -ENOENT;
}

int cfi_search_eh_frame(const struct segments *segments, const struct source *source, uint8_t pointer_size,
                        uint64_t *ret_elf_address)
{
	struct search search = { segments, source, pointer_size };
	int r = -ENOENT;

	for (size_t i = 0; r == -ENOENT && i < segments->data.count; i++)
		r = search_segment(&search, &segments->data.items[i], ret_elf_address);
	for (size_t i = 0; r == -ENOENT && i < segments->code.count; i++)
		r = search_segment(&search, &segments->code.items[i], ret_elf_address);
	return r;
}
