/* An ELF image's header tables, of either class, in their 64-bit form. They live while an object is made. */
#pragma once

#include <elf.h>
#include <stdbool.h>

#include "base/array.h"
#include "base/error.h"
#include "object/source.h"

enum {
	MAX_BUILD_ID_BYTES = 64
};

struct elf_headers {
	bool is_32_bit;
	Elf64_Ehdr file;
	ARRAY(Elf64_Phdr) segments;
	ARRAY(Elf64_Shdr) sections; /* none if they are missing or damaged */
	bool sections_are_damaged;
	char *section_names;
	size_t section_names_size;
};

/* `headers` starts as zeros and needs elf_headers_done() even after a failure. -ENOEXEC: not for this CPU. */
int elf_headers_read(struct elf_headers *headers, const struct source *source, struct error *err);
void elf_headers_done(struct elf_headers *headers);

/* The first of its type or name, or NULL. A section that is returned has its contents in the file. */
const Elf64_Phdr *elf_headers_segment(const struct elf_headers *headers, uint32_t type);
const Elf64_Shdr *elf_headers_section(const struct elf_headers *headers, const char *name);

/* Writes the GNU build ID in hex, or "". */
void elf_headers_build_id(const struct elf_headers *headers, const struct source *source,
                          char hex[2 * MAX_BUILD_ID_BYTES + 1]);
