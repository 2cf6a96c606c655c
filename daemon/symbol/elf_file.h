/* An ELF image with its headers, open for reading. Reads block, but a file that shrinks does no harm. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/file.h"
#include "object/elf_headers.h"

struct build_id {
	char hex[2 * MAX_BUILD_ID_BYTES + 1]; /* "" for none */
};

/* Whether a file has been written to since it had that stamp. With device 0 it is taken on trust. */
bool file_has_changed(int fd, struct file_stamp stamp);

/* All zeros is a file that is not open. It has no sections, and reading it fails. */
struct elf_file {
	struct elf_headers headers;
	struct file_source file;
	struct memory_source memory; /* instead of the file, if it has bytes */
	struct file_stamp stamp;
	bool is_open;
};

/* These borrow the descriptor or the bytes. After a failure the file is not open. */
int elf_file_open(struct elf_file *elf, int fd, uint64_t base);
int elf_file_open_memory(struct elf_file *elf, const void *bytes, size_t size);
void elf_file_done(struct elf_file *elf);

const struct source *elf_file_source(const struct elf_file *elf);
int elf_file_read(const struct elf_file *elf, uint64_t offset, void *bytes, size_t size);

/* Allocates the bytes and one NUL more. Returns -EFBIG if there are more than `limit`. */
int elf_file_load(const struct elf_file *elf, uint64_t offset, uint64_t size, uint64_t limit, char **ret);

/* The first section of that name, or NULL. It may be a debug file's placeholder, without contents. */
const Elf64_Shdr *elf_file_section(const struct elf_file *elf, const char *name);
const Elf64_Shdr *elf_file_section_of_type(const struct elf_file *elf, uint32_t type);
const char *elf_file_section_name(const struct elf_file *elf, const Elf64_Shdr *section);

/* The section that sh_link names, or NULL. */
const Elf64_Shdr *elf_file_linked_section(const struct elf_file *elf, const Elf64_Shdr *section);

/* ".debug_NAME", or the older compressed ".zdebug_NAME", if it has contents; otherwise NULL. */
const Elf64_Shdr *elf_file_debug_section(const struct elf_file *elf, const char *name);

struct build_id elf_file_build_id(const struct elf_file *elf);
