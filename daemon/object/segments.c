#include "object/segments.h"

#include "base/arith.h"
#include "object/machine.h"

int segments_init(struct segments *segments, const struct elf_headers *headers, uint64_t file_size)
{
	array_each(header, &headers->segments) {
		struct object_segment segment = { header->p_vaddr, header->p_offset, header->p_filesz };

		if (header->p_type != PT_LOAD || header->p_filesz == 0)
			continue;
		if (!range_fits(segment.file_offset, segment.file_size, file_size)) {
			segments->are_cut_short = true;
			if (segment.file_offset >= file_size)
				continue;
			segment.file_size = file_size - segment.file_offset;
		}
		if (!range_fits(segment.elf_address, segment.file_size, INT64_MAX))
			continue;
		if (array_push(header->p_flags & PF_X ? &segments->code : &segments->data, segment) < 0)
			return -ENOMEM;
	}
	return 0;
}

void segments_done(struct segments *segments)
{
	array_done(&segments->code);
	array_done(&segments->data);
}

const struct object_segment *segments_find_code(const struct segments *segments, uint64_t elf_address)
{
	array_each(segment, &segments->code)
		if (elf_address - segment->elf_address < segment->file_size)
			return segment;
	return NULL;
}

const struct object_segment *segments_find(const struct segments *segments, uint64_t elf_address)
{
	array_each(segment, &segments->data)
		if (elf_address - segment->elf_address < segment->file_size)
			return segment;
	return segments_find_code(segments, elf_address);
}

struct file_range segments_rest(const struct segments *segments, uint64_t elf_address)
{
	const struct object_segment *segment = segments_find(segments, elf_address);

	if (!segment)
		return (struct file_range){ 0 };
	uint64_t skipped = elf_address - segment->elf_address;
	return (struct file_range){ segment->file_offset + skipped, segment->file_size - skipped };
}

/*
 * A file page can hold the ends of several segments (lld, mold), so overlap alone does not tell.
 * Only code segments count. One whose pages are exactly those mapped wins, then the largest overlap.
 */
const struct object_segment *segments_choose(const struct segments *segments, struct file_range mapped)
{
	const struct object_segment *best = NULL;
	uint64_t best_overlap = 0;

	if (!range_fits(mapped.offset, mapped.size, UINT64_MAX))
		return NULL;
	array_each(segment, &segments->code) {
		uint64_t segment_end = segment->file_offset + segment->file_size;
		uint64_t start = max(segment->file_offset, mapped.offset);
		uint64_t end = min(segment_end, mapped.offset + mapped.size);

		if (start >= end)
			continue;
		if (align_down(segment->file_offset, MACHINE_PAGE_BYTES) == mapped.offset &&
		    align_up(segment_end, MACHINE_PAGE_BYTES) == mapped.offset + mapped.size)
			return segment;
		if (end - start > best_overlap) {
			best = segment;
			best_overlap = end - start;
		}
	}
	return best;
}
