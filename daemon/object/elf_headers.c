/*
 * The tables are read here and libelf only translates them: elf_begin() cannot start inside a zip,
 * and allocates for as many sections as a file claims to have.
 */
#include "object/elf_headers.h"

#include <libelf.h>

#include "base/arith.h"
#include "base/cursor.h"
#include "base/scope.h"
#include "base/text.h"
#include "object/machine.h"

enum {
	MAX_SEGMENTS = 1024,
	MAX_SECTIONS = 65536,
	MAX_SECTION_NAMES_BYTES = 4 * MIB,
	MAX_NOTES_BYTES = 4 * KIB,
	MAX_NOTE_AREAS = 32,
};

static int read_translated(const struct elf_headers *headers, const struct source *source, Elf_Type type,
                           uint64_t offset, void *out, size_t size)
{
	Elf_Data data = { .d_buf = out, .d_type = type, .d_size = size, .d_version = EV_CURRENT };
	int r = source_read(source, offset, out, size);

	if (r < 0)
		return r;
	if (!(headers->is_32_bit ? elf32_xlatetom : elf64_xlatetom)(&data, &data, ELFDATA2LSB))
		return -EBADMSG;
	return 0;
}

static int read_file_header(struct elf_headers *headers, const struct source *source)
{
	unsigned char ident[EI_NIDENT];
	Elf32_Ehdr narrow;
	int r = source_read(source, 0, ident, sizeof(ident));

	if (r < 0)
		return r;
	if (memcmp(ident, ELFMAG, SELFMAG) != 0 || ident[EI_DATA] != ELFDATA2LSB ||
	    (ident[EI_CLASS] != ELFCLASS32 && ident[EI_CLASS] != ELFCLASS64))
		return -ENOEXEC;
	headers->is_32_bit = ident[EI_CLASS] == ELFCLASS32;
	if (!headers->is_32_bit)
		return read_translated(headers, source, ELF_T_EHDR, 0, &headers->file, sizeof(headers->file));

	r = read_translated(headers, source, ELF_T_EHDR, 0, &narrow, sizeof(narrow));
	if (r < 0)
		return r;
	headers->file = (Elf64_Ehdr){
		.e_type = narrow.e_type,
		.e_machine = narrow.e_machine,
		.e_entry = narrow.e_entry,
		.e_phoff = narrow.e_phoff,
		.e_shoff = narrow.e_shoff,
		.e_phentsize = narrow.e_phentsize,
		.e_phnum = narrow.e_phnum,
		.e_shentsize = narrow.e_shentsize,
		.e_shnum = narrow.e_shnum,
		.e_shstrndx = narrow.e_shstrndx,
	};
	return 0;
}

/* The 32-bit entries fill the front of the table, so it is widened from the back. */
static void widen_segments(Elf64_Phdr *table, size_t count)
{
	while (count--) {
		Elf32_Phdr narrow;

		memcpy(&narrow, (char *)table + count * sizeof(narrow), sizeof(narrow));
		table[count] =
			(Elf64_Phdr){ narrow.p_type,  narrow.p_flags,  narrow.p_offset, narrow.p_vaddr,
			              narrow.p_paddr, narrow.p_filesz, narrow.p_memsz,  narrow.p_align };
	}
}

static void widen_sections(Elf64_Shdr *table, size_t count)
{
	while (count--) {
		Elf32_Shdr narrow;

		memcpy(&narrow, (char *)table + count * sizeof(narrow), sizeof(narrow));
		table[count] =
			(Elf64_Shdr){ narrow.sh_name,      narrow.sh_type,   narrow.sh_flags, narrow.sh_addr,
			              narrow.sh_offset,    narrow.sh_size,   narrow.sh_link,  narrow.sh_info,
			              narrow.sh_addralign, narrow.sh_entsize };
	}
}

static int read_segments(struct elf_headers *headers, const struct source *source)
{
	size_t entry_size = headers->is_32_bit ? sizeof(Elf32_Phdr) : sizeof(Elf64_Phdr);
	size_t count = headers->file.e_phnum;

	if (count == 0)
		return 0;
	if (headers->file.e_phentsize != entry_size)
		return -EBADMSG;
	int r = array_reserve(&headers->segments, count);
	if (r == 0)
		r = read_translated(headers, source, ELF_T_PHDR, headers->file.e_phoff,
		                    headers->segments.items, count * entry_size);
	if (r < 0)
		return r;
	if (headers->is_32_bit)
		widen_segments(headers->segments.items, count);
	headers->segments.count = count;
	return 0;
}

static int read_section_table(struct elf_headers *headers, const struct source *source, uint64_t count)
{
	size_t entry_size = headers->is_32_bit ? sizeof(Elf32_Shdr) : sizeof(Elf64_Shdr);

	if (count == 0 || count > MAX_SECTIONS || headers->file.e_shentsize != entry_size)
		return -EBADMSG;
	int r = array_reserve(&headers->sections, count);
	if (r == 0)
		r = read_translated(headers, source, ELF_T_SHDR, headers->file.e_shoff,
		                    headers->sections.items, count * entry_size);
	if (r < 0)
		return r;
	if (headers->is_32_bit)
		widen_sections(headers->sections.items, count);
	headers->sections.count = count;
	return 0;
}

static int read_sections(struct elf_headers *headers, const struct source *source)
{
	/* Numbers too large for the file header are kept in the first section's. */
	int r = read_section_table(headers, source, headers->file.e_shnum ?: 1);
	if (r == 0 && headers->file.e_shnum == 0)
		r = read_section_table(headers, source, headers->sections.items[0].sh_size);
	if (r < 0)
		return r;

	size_t index = headers->file.e_shstrndx;
	if (index == SHN_XINDEX)
		index = headers->sections.items[0].sh_link;
	if (index >= headers->sections.count ||
	    headers->sections.items[index].sh_size > MAX_SECTION_NAMES_BYTES)
		return -EBADMSG;

	const Elf64_Shdr *names = &headers->sections.items[index];
	headers->section_names = calloc(1, names->sh_size + 1);
	if (!headers->section_names)
		return -ENOMEM;
	headers->section_names_size = names->sh_size;
	return source_read(source, names->sh_offset, headers->section_names, names->sh_size);
}

int elf_headers_read(struct elf_headers *headers, const struct source *source, struct error *err)
{
	elf_version(EV_CURRENT);

	int r = read_file_header(headers, source);
	if (r == -ERANGE || r == -ENOEXEC)
		return error_set(err, -ENOEXEC, "not an ELF file");
	if (r < 0)
		return error_code(err, r, "reading the ELF header");
	if (headers->file.e_machine != MACHINE_NATIVE && headers->file.e_machine != MACHINE_32_BIT)
		return error_set(err, -ENOEXEC, "an ELF file for another kind of processor");

	if (headers->file.e_phnum > MAX_SEGMENTS)
		return error_set(err, -EBADMSG, "it has over %d program headers", MAX_SEGMENTS);
	r = read_segments(headers, source);
	if (r == -ERANGE || r == -EBADMSG)
		return error_set(err, -EBADMSG, "its program headers are damaged");
	if (r < 0)
		return error_code(err, r, "reading the program headers");

	r = headers->file.e_shoff ? read_sections(headers, source) : 0;
	if (r == -ERANGE || r == -EBADMSG) {
		headers->sections.count = 0;
		headers->sections_are_damaged = true;
	} else if (r < 0) {
		return error_code(err, r, "reading the section headers");
	}
	return 0;
}

void elf_headers_done(struct elf_headers *headers)
{
	array_done(&headers->segments);
	array_done(&headers->sections);
	free(take(headers->section_names));
}

const Elf64_Phdr *elf_headers_segment(const struct elf_headers *headers, uint32_t type)
{
	array_each(segment, &headers->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

const Elf64_Shdr *elf_headers_section(const struct elf_headers *headers, const char *name)
{
	array_each(section, &headers->sections)
		if (section->sh_type != SHT_NOBITS && section->sh_name < headers->section_names_size &&
		    text_equal(headers->section_names + section->sh_name, name))
			return section;
	return NULL;
}

static bool find_build_id(const struct source *source, uint64_t offset, uint64_t size, uint64_t alignment,
                          char *hex)
{
	uint8_t bytes[MAX_NOTES_BYTES];

	size = min(size, sizeof(bytes));
	alignment = alignment == 8 ? 8 : 4;
	if (source_read(source, offset, bytes, size) < 0)
		return false;

	for (struct cursor notes = cursor_over(bytes, size); notes.left;) {
		uint32_t name_size = cursor_u32(&notes);
		uint32_t id_size = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		const void *name = cursor_bytes(&notes, name_size);

		cursor_bytes(&notes, (notes.left - size) % alignment);
		const void *id = cursor_bytes(&notes, id_size);
		if (!notes.overrun && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name, ELF_NOTE_GNU, name_size) == 0 && id_size <= MAX_BUILD_ID_BYTES) {
			text_from_bytes_hex(hex, id, id_size);
			return true;
		}
		cursor_bytes(&notes, (notes.left - size) % alignment);
	}
	return false;
}

void elf_headers_build_id(const struct elf_headers *headers, const struct source *source,
                          char hex[2 * MAX_BUILD_ID_BYTES + 1])
{
	unsigned tried = 0;

	hex[0] = '\0';
	array_each(segment, &headers->segments)
		if (segment->p_type == PT_NOTE && tried++ < MAX_NOTE_AREAS &&
		    find_build_id(source, segment->p_offset, segment->p_filesz, segment->p_align, hex))
			return;
	/* Go's linker leaves the note out of the segments. */
	array_each(section, &headers->sections)
		if (section->sh_type == SHT_NOTE && tried++ < MAX_NOTE_AREAS &&
		    find_build_id(source, section->sh_offset, section->sh_size, section->sh_addralign, hex))
			return;
}
