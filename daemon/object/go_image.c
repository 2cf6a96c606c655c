#include "object/go_image.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/scope.h"
#include "object/machine.h"

#define MAX_SEARCHED_BYTES (512 * MIB) /* in one search */
#define MAX_RELOCATION_BYTES (96 * MIB)

enum {
	CHUNK_BYTES = 96 * 1024, /* a multiple of every alignment and record size used here */
	MAX_CANDIDATES = 8,      /* in one search */
	MAX_DYNAMIC_ENTRIES = 256,
};

int go_image_offset_of(const struct go_image *image, uint64_t elf_address, uint64_t *ret)
{
	array_each(segment, &image->headers->segments) {
		if (segment->p_type == PT_LOAD && elf_address - segment->p_vaddr < segment->p_filesz) {
			*ret = elf_address - segment->p_vaddr + segment->p_offset;
			return 0;
		}
	}
	return -ERANGE;
}

int go_image_address_of(const struct go_image *image, uint64_t offset, uint64_t *ret)
{
	array_each(segment, &image->headers->segments) {
		if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
			*ret = offset - segment->p_offset + segment->p_vaddr;
			return 0;
		}
	}
	return -ERANGE;
}

static void find_relocations(struct go_image *image, const Elf64_Phdr *dynamic)
{
	Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
	size_t count = min(dynamic->p_filesz / sizeof(*entries), COUNT_OF(entries));
	uint64_t address = 0, size = 0;

	if (source_read(image->source, dynamic->p_offset, entries, count * sizeof(*entries)) < 0)
		return;
	for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
		if (entries[i].d_tag == DT_RELA)
			address = entries[i].d_un.d_ptr;
		else if (entries[i].d_tag == DT_RELASZ)
			size = entries[i].d_un.d_val;
	}
	if (address && go_image_offset_of(image, address, &image->relocations_offset) == 0)
		image->relocations_size = min(size, MAX_RELOCATION_BYTES);
}

static uint64_t section_offset(const struct elf_headers *headers, const char *name)
{
	const Elf64_Shdr *section = elf_headers_section(headers, name);

	return section ? section->sh_offset : 0;
}

int go_image_open(const struct elf_headers *headers, const struct source *source, struct go_image *ret)
{
	*ret = (struct go_image){
		.source = source,
		.headers = headers,
		.table_offset = section_offset(headers, ".gopclntab")
		                        ?: section_offset(headers, ".data.rel.ro.gopclntab"),
		.build_info_offset = section_offset(headers, ".go.buildinfo"),
	};
	if (headers->is_32_bit || (headers->sections.count && !ret->table_offset && !ret->build_info_offset))
		return -ENOENT;

	const Elf64_Phdr *dynamic = elf_headers_segment(headers, PT_DYNAMIC);
	if (dynamic)
		find_relocations(ret, dynamic);
	return 0;
}

/* A range of the file, read piece by piece. */
struct chunks {
	const struct source *source;
	uint64_t offset, end;
	size_t size; /* of the chunk at `offset` */
	uint8_t *bytes;
	int error;
};

static void chunks_done(struct chunks *chunks)
{
	free(chunks->bytes);
}

static struct chunks chunks_over(const struct source *source, uint64_t offset, uint64_t size)
{
	offset = min(offset, source->size);
	return (struct chunks){ source, offset, offset + min(size, source->size - offset) };
}

static bool chunks_next(struct chunks *chunks)
{
	chunks->offset += chunks->size;
	if (chunks->offset >= chunks->end)
		return false;
	if (!chunks->bytes)
		chunks->bytes = malloc(CHUNK_BYTES);
	if (!chunks->bytes) {
		chunks->error = -ENOMEM;
		return false;
	}
	chunks->size = min(chunks->end - chunks->offset, (uint64_t)CHUNK_BYTES);
	chunks->error = source_read(chunks->source, chunks->offset, chunks->bytes, chunks->size);
	return chunks->error == 0;
}

/* What a search may still spend. */
struct allowance {
	uint64_t bytes;
	size_t candidates;
};

/* The needle is no longer than its alignment, so it never lies across two chunks. */
static int search_segment(const struct go_image *image, const Elf64_Phdr *segment,
                          const struct go_search *search, struct allowance *left)
{
	uint64_t start = align_down(segment->p_offset, search->alignment);
	uint64_t size = min(segment->p_offset - start + segment->p_filesz, left->bytes);
	scoped_value(chunks_done) struct chunks chunks = chunks_over(image->source, start, size);
	const uint8_t first = *(const uint8_t *)search->needle;

	left->bytes -= size;
	while (left->candidates && chunks_next(&chunks)) {
		for (size_t at = 0; left->candidates && at + search->size <= chunks.size;
		     at += search->alignment) {
			if (chunks.bytes[at] != first ||
			    memcmp(chunks.bytes + at, search->needle, search->size) != 0)
				continue;
			left->candidates--;
			int r = search->try(search->context, chunks.offset + at);
			if (r != -ENOENT)
				return r;
		}
	}
	return chunks.error ?: -ENOENT;
}

int go_image_search(const struct go_image *image, uint32_t flags, const struct go_search *search)
{
	struct allowance left = { MAX_SEARCHED_BYTES, MAX_CANDIDATES };

	for (uint32_t code = 0; code <= PF_X; code++) {
		for (size_t i = image->headers->segments.count; i-- > 0;) {
			const Elf64_Phdr *segment = &image->headers->segments.items[i];

			if (segment->p_type != PT_LOAD || (segment->p_flags & flags) != flags ||
			    (segment->p_flags & PF_X) != code)
				continue;
			int r = search_segment(image, segment, search, &left);
			if (r != -ENOENT)
				return r;
		}
	}
	return -ENOENT;
}

static bool relative_relocation_at(const struct chunks *chunks, size_t at, Elf64_Rela *ret)
{
	memcpy(ret, chunks->bytes + at, sizeof(*ret));
	return ELF64_R_TYPE(ret->r_info) == MACHINE_RELATIVE_RELOCATION;
}

/* Some linkers leave zeros in the place of a pointer, and its value in the relocation alone. */
int go_image_find_pointer(const struct go_image *image, uint64_t elf_address,
                          int (*try)(void *context, uint64_t offset), void *context)
{
	const struct go_search search = { &elf_address, sizeof(uint64_t), sizeof(uint64_t), try, context };
	scoped_value(chunks_done) struct chunks chunks =
		chunks_over(image->source, image->relocations_offset, image->relocations_size);
	size_t candidates = 0;

	while (chunks_next(&chunks)) {
		for (size_t at = 0; at + sizeof(Elf64_Rela) <= chunks.size; at += sizeof(Elf64_Rela)) {
			Elf64_Rela relocation;
			uint64_t offset;

			if (!relative_relocation_at(&chunks, at, &relocation) ||
			    (uint64_t)relocation.r_addend != elf_address ||
			    go_image_offset_of(image, relocation.r_offset, &offset) < 0)
				continue;
			int r = try(context, offset);
			if (r != -ENOENT || ++candidates == MAX_CANDIDATES)
				return r;
		}
	}
	return chunks.error ?: go_image_search(image, PF_W, &search);
}

int go_image_read_words(const struct go_image *image, uint64_t offset, uint64_t *words, size_t count)
{
	scoped_value(chunks_done) struct chunks chunks =
		chunks_over(image->source, image->relocations_offset, image->relocations_size);
	uint64_t address;

	int r = go_image_address_of(image, offset, &address);
	if (r == 0)
		r = source_read(image->source, offset, words, count * sizeof(*words));
	if (r < 0)
		return r;

	while (chunks_next(&chunks)) {
		for (size_t at = 0; at + sizeof(Elf64_Rela) <= chunks.size; at += sizeof(Elf64_Rela)) {
			Elf64_Rela relocation;

			if (!relative_relocation_at(&chunks, at, &relocation))
				continue;
			uint64_t index = (relocation.r_offset - address) / sizeof(*words);
			if (index < count)
				words[index] = relocation.r_addend;
		}
	}
	return chunks.error;
}
