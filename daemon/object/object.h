/*
 * What one ELF file says about itself: its segments, its build ID and where its unwind data is.
 * The data itself stays in the file and is read on demand through a source. An object is made on a
 * worker, then belongs to one thread.
 *
 * Three kinds of address meet here: a runtime address, an ELF address (runtime less the bias) and
 * a file offset, which counts from the ELF header unless it is called a mapping's offset.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/scope.h"
#include "object/frame_rule.h"
#include "object/source.h"

struct object;

struct object_segment {
	uint64_t elf_address;
	uint64_t file_offset;
	uint64_t file_size;
};

struct file_range {
	uint64_t offset, size;
};

struct object_symbol {
	uint64_t elf_address, size;
};

/* ELF addresses; the end is past the last byte. */
struct function_extent {
	uint64_t start, end;
};

/*
 * Finds where in a file the ELF image begins whose code is mapped from `mapping_offset`: at 0,
 * unless the file is an archive, such as an uncompressed zip. Returns -ENOEXEC if there is none.
 */
int object_locate(int fd, uint64_t mapping_offset, uint64_t *ret_base);

/* Blocks. Keeps no descriptor and never maps the file. Damaged unwind data is not an error. */
int object_new(int fd, uint64_t base, struct object **ret, struct error *err);
void object_free(struct object *object);
DEFINE_SCOPED(struct object *, object_free)

/* The GNU build ID in hex, or "". */
const char *object_build_id(const struct object *object);

/* The version of a Go program's main module, or else its VCS revision; otherwise "". */
const char *object_version(const struct object *object);

/* NULL if the file holds no Go code. */
const struct go_table *object_go_table(const struct object *object);

/* What is wrong with the parts that object_new() had to leave out, or NULL. */
const char *object_damage(const struct object *object);

/* The bias of an executable mapping, whose offset counts from the ELF header. -ENOENT if none fits. */
int object_bias(const struct object *object, uint64_t start, uint64_t size, uint64_t file_offset,
                uint64_t *ret_bias);

/* The executable segment that holds an address, or NULL. */
const struct object_segment *object_code_segment(const struct object *object, uint64_t elf_address);

/* Where a program starts to run, as an ELF address. In a library it may mean nothing. */
uint64_t object_entry(const struct object *object);

/*
 * Look an address up in .eh_frame, then in .debug_frame. They fail with -ENOENT if neither covers
 * it, -EBADMSG if the data is damaged, or as source_fetch() does. The extent is set as soon as known.
 */
int object_find_function(const struct object *object, const struct source *source, uint64_t elf_address,
                         struct function_extent *extent);
int object_find_rule(const struct object *object, const struct source *source, uint64_t elf_address,
                     struct function_extent *extent, struct frame_rule *ret);

/* An exported symbol that the file defines. Fails with -ENOENT, or as source_fetch() does. */
int object_find_symbol(const struct object *object, const struct source *source, const char *name,
                       struct object_symbol *ret);

/* What the file holds for an address, before relocation. Fails with -ENOENT, or as source_fetch() does. */
int object_read(const struct object *object, const struct source *source, uint64_t elf_address, void *bytes,
                size_t size);

/* The parts of the file that unwinding reads most, for reading ahead. Returns how many. */
enum {
	OBJECT_MAX_UNWIND_RANGES = 4
};
size_t object_unwind_ranges(const struct object *object, struct file_range ranges[OBJECT_MAX_UNWIND_RANGES]);
