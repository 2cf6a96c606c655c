#include "symbol/elf_file.h"

#include "base/arith.h"
#include "base/scope.h"
#include "base/text.h"

bool file_has_changed(int fd, struct file_stamp stamp)
{
	return fd >= 0 && stamp.device && !file_stamp_equal(file_stamp_of(fd), stamp);
}

const struct source *elf_file_source(const struct elf_file *elf)
{
	return elf->memory.bytes ? &elf->memory.source : &elf->file.source;
}

static int read_headers(struct elf_file *elf)
{
	int r = elf_headers_read(&elf->headers, elf_file_source(elf), NULL);

	elf->is_open = true;
	if (r < 0)
		elf_file_done(elf);
	return r;
}

int elf_file_open(struct elf_file *elf, int fd, uint64_t base)
{
	*elf = (struct elf_file){ .stamp = file_stamp_of(fd) };
	elf->file = file_source_of(fd, base, elf->stamp.size - min(base, elf->stamp.size));
	return read_headers(elf);
}

int elf_file_open_memory(struct elf_file *elf, const void *bytes, size_t size)
{
	*elf = (struct elf_file){ .memory = memory_source_of(bytes, size) };
	return bytes ? read_headers(elf) : -ENOEXEC;
}

void elf_file_done(struct elf_file *elf)
{
	elf_headers_done(&elf->headers);
	*elf = (struct elf_file){ 0 };
}

int elf_file_read(const struct elf_file *elf, uint64_t offset, void *bytes, size_t size)
{
	return elf->is_open ? source_read(elf_file_source(elf), offset, bytes, size) : -EBADF;
}

int elf_file_load(const struct elf_file *elf, uint64_t offset, uint64_t size, uint64_t limit, char **ret)
{
	if (!range_fits(offset, size, elf_file_source(elf)->size))
		return -ERANGE;
	if (size > limit)
		return -EFBIG;

	scoped(free) char *bytes = malloc(size + 1);
	if (!bytes)
		return -ENOMEM;

	int r = elf_file_read(elf, offset, bytes, size);
	if (r < 0)
		return r;
	bytes[size] = '\0';
	*ret = take(bytes);
	return 0;
}

const char *elf_file_section_name(const struct elf_file *elf, const Elf64_Shdr *section)
{
	const struct elf_headers *headers = &elf->headers;

	return section->sh_name < headers->section_names_size ? headers->section_names + section->sh_name
	                                                      : "";
}

const Elf64_Shdr *elf_file_section(const struct elf_file *elf, const char *name)
{
	array_each(section, &elf->headers.sections)
		if (text_equal(elf_file_section_name(elf, section), name))
			return section;
	return NULL;
}

const Elf64_Shdr *elf_file_section_of_type(const struct elf_file *elf, uint32_t type)
{
	array_each(section, &elf->headers.sections)
		if (section->sh_type == type)
			return section;
	return NULL;
}

const Elf64_Shdr *elf_file_linked_section(const struct elf_file *elf, const Elf64_Shdr *section)
{
	return section->sh_link < elf->headers.sections.count ? &elf->headers.sections.items[section->sh_link]
	                                                      : NULL;
}

const Elf64_Shdr *elf_file_debug_section(const struct elf_file *elf, const char *name)
{
	array_each(section, &elf->headers.sections) {
		const char *whole = elf_file_section_name(elf, section);
		const char *rest = text_after(whole, ".debug_") ?: text_after(whole, ".zdebug_");

		if (rest && text_equal(rest, name) && section->sh_type != SHT_NOBITS && section->sh_size)
			return section;
	}
	return NULL;
}

struct build_id elf_file_build_id(const struct elf_file *elf)
{
	struct build_id id;

	elf_headers_build_id(&elf->headers, elf_file_source(elf), id.hex);
	return id;
}
