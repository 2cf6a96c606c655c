#include "object/cfi_table.h"

#include <dwarf.h>

#include "base/arith.h"
#include "object/buffered_source.h"
#include "object/cfi_search.h"

enum {
	MAX_INDEXED_RECORDS = 2 * MIB /* 16 MiB of entries */
};

static int order_entries(const void *a, const void *b)
{
	return compare(((const struct cfi_entry *)a)->start, ((const struct cfi_entry *)b)->start);
}

static int index_fde(struct cfi_table *table, const struct segments *segments, const struct fde *fde,
                     uint64_t position)
{
	uint64_t start = fde->extent.start - table->base_address;

	/* Linkers leave the records of discarded functions in place, at address 0 or -1. */
	if (!fde->extent.start || fde->extent.end <= fde->extent.start ||
	    !segments_find_code(segments, fde->extent.start) || start > INT32_MAX || position > INT32_MAX)
		return 0;
	return array_push(&table->in_memory, (struct cfi_entry){ (int32_t)start, (int32_t)position });
}

static int index_records(struct cfi_table *table, const struct segments *segments,
                         const struct source *source)
{
	struct cfi_section *section = &table->section;
	struct fde fde = { 0 };
	uint64_t position = 0;
	int damage = 0;

	for (size_t count = 0; position < section->range.size; count++) {
		uint64_t next;
		int kind = cfi_skip_record(section, source, position, &next);

		if (kind < 0)
			return kind;
		if (count == MAX_INDEXED_RECORDS)
			return -EBADMSG;
		if (kind == CFI_TERMINATOR && !section->is_debug_frame)
			break;
		if (kind == CFI_FDE) {
			int r = cfi_read_fde(section, source, position, &fde);

			if (r == 0)
				r = index_fde(table, segments, &fde, position);
			if (r == -EBADMSG)
				damage = r;
			else if (r < 0)
				return r;
		}
		position = next;
	}
	section->range.size = position;
	return damage;
}

static int build_index(struct cfi_table *table, const struct segments *segments, const struct source *source)
{
	struct buffered_source buffered;

	if (segments->code.count == 0)
		return 0;
	buffered_source_init(&buffered, source);
	table->base_address = segments->code.items[0].elf_address;
	int r = index_records(table, segments, &buffered.source);
	array_sort(&table->in_memory, order_entries);
	return r;
}

static void set_eh_frame(struct cfi_table *table, const struct segments *segments, uint64_t elf_address)
{
	table->section.elf_address = elf_address;
	table->section.range = segments_rest(segments, elf_address);
}

/* Sets the section if the header says where it is, and the entries if it has usable ones. */
static int read_header(struct cfi_table *table, const Elf64_Phdr *segment, const struct segments *segments,
                       const struct source *source)
{
	struct file_range range = segments_rest(segments, segment->p_vaddr);
	uint8_t bytes[24];
	size_t size = min(sizeof(bytes), range.size);
	int r = source_fetch(source, range.offset, bytes, size);

	if (r < 0)
		return r;
	struct cursor fields = cursor_over(bytes, size);
	uint8_t version = cursor_u8(&fields);
	uint8_t address_encoding = cursor_u8(&fields);
	uint8_t count_encoding = cursor_u8(&fields);
	uint8_t entry_encoding = cursor_u8(&fields);
	uint64_t address =
		cfi_pointer(&fields, address_encoding, table->section.pointer_size, segment->p_vaddr + 4);
	if (fields.overrun || version != 1 || !segments_find(segments, address))
		return -EBADMSG;
	set_eh_frame(table, segments, address);
	if (count_encoding == DW_EH_PE_omit || entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return 0;

	uint64_t count = cfi_pointer(&fields, count_encoding, table->section.pointer_size, 0);
	size_t header_size = size - fields.left;
	if (fields.overrun || count > (range.size - header_size) / sizeof(struct cfi_entry))
		return -EBADMSG;
	table->in_file = (struct file_range){ range.offset + header_size, count * sizeof(struct cfi_entry) };
	table->base_address = segment->p_vaddr;
	return 0;
}

int cfi_table_init_eh_frame(struct cfi_table *table, const struct elf_headers *headers,
                            const struct segments *segments, const struct source *source)
{
	const Elf64_Phdr *header = elf_headers_segment(headers, PT_GNU_EH_FRAME);
	const Elf64_Shdr *section = elf_headers_section(headers, ".eh_frame");
	int damage = 0;

	table->section.pointer_size = headers->is_32_bit ? 4 : 8;
	if (header && header->p_filesz)
		damage = read_header(table, header, segments, source);
	if (damage < 0 && damage != -EBADMSG)
		return damage;

	if (!table->section.range.size && section) {
		set_eh_frame(table, segments, section->sh_addr);
	} else if (!table->section.range.size && headers->sections.count == 0) {
		uint64_t address;
		int r = cfi_search_eh_frame(segments, source, table->section.pointer_size, &address);

		if (r < 0)
			return r == -ENOENT ? damage : r;
		set_eh_frame(table, segments, address);
	}
	if (section && section->sh_addr == table->section.elf_address)
		table->section.range.size = min(table->section.range.size, section->sh_size);
	if (table->in_file.size)
		return 0;
	return build_index(table, segments, source) ?: damage;
}

int cfi_table_init_debug_frame(struct cfi_table *table, const struct elf_headers *headers,
                               const struct segments *segments, const struct source *source)
{
	const Elf64_Shdr *section = elf_headers_section(headers, ".debug_frame");

	/* Foreign data is never decompressed in the privileged process. */
	if (!section || section->sh_flags & SHF_COMPRESSED)
		return 0;
	if (!range_fits(section->sh_offset, section->sh_size, source->size))
		return -EBADMSG;
	table->section = (struct cfi_section){
		.range = { section->sh_offset, section->sh_size },
		.is_debug_frame = true,
		.pointer_size = headers->is_32_bit ? 4 : 8,
	};
	return build_index(table, segments, source);
}

void cfi_table_done(struct cfi_table *table)
{
	array_done(&table->in_memory);
}

static int read_entry(const struct cfi_table *table, const struct source *source, size_t index,
                      struct cfi_entry *ret)
{
	if (table->in_memory.count) {
		*ret = table->in_memory.items[index];
		return 0;
	}
	return source_fetch(source, table->in_file.offset + index * sizeof(*ret), ret, sizeof(*ret));
}

/* A post-link optimizer lists old and new records in one table, so they may lie in any segment. */
static int read_listed_fde(const struct cfi_table *table, const struct segments *segments,
                           const struct source *source, uint64_t fde_address, struct fde *ret)
{
	const struct object_segment *segment = segments_find(segments, fde_address);

	if (!segment)
		return -EBADMSG;
	struct cfi_section section = {
		.range = { segment->file_offset, segment->file_size },
		.elf_address = segment->elf_address,
		.pointer_size = table->section.pointer_size,
	};
	return cfi_read_fde(&section, source, fde_address - segment->elf_address, ret);
}

int cfi_table_find(const struct cfi_table *table, const struct segments *segments,
                   const struct source *source, uint64_t elf_address, struct fde *ret)
{
	int64_t wanted = (int64_t)(elf_address - table->base_address);
	size_t low = 0;
	size_t high = table->in_memory.count ?: table->in_file.size / sizeof(struct cfi_entry);
	struct cfi_entry found = { 0 };

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		struct cfi_entry entry;
		int r = read_entry(table, source, middle, &entry);

		if (r < 0)
			return r;
		if (entry.start <= wanted) {
			found = entry;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	if (low == 0)
		return -ENOENT;

	*ret = (struct fde){ 0 };
	int r = table->in_memory.count
	                ? cfi_read_fde(&table->section, source, found.fde, ret)
	                : read_listed_fde(table, segments, source, table->base_address + found.fde, ret);
	if (r < 0)
		return r;
	return ret->extent.start <= elf_address && elf_address < ret->extent.end ? 0 : -ENOENT;
}
