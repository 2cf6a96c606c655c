/* A file as the kernel reported its mapping. Knowing one costs no file access. */
#pragma once

#include "base/map.h"
#include "capture/capture.h"

#define VDSO_PATH "[vdso]"

struct mapped_file {
	unsigned references;
	uint64_t key; /* a hash of the identity and the path */
	struct file_identity identity;

	/* Anonymous memory where this file's text was, or would be, is a copy only if its bytes say so. */
	enum {
		COPY_NONE, /* the file itself */
		COPY_SUSPECTED,
		COPY_BEING_COMPARED,
		COPY_CONFIRMED,
		COPY_REFUTED,
	} copy;
	uint64_t image_start; /* of a copy whose file offset is unknown: where the ELF header is mapped */

	char path[];
};

/* These return a new reference, or NULL when out of memory. " (deleted)" is cut from the path. */
struct mapped_file *mapped_file_new(struct file_identity identity, const char *path);
struct mapped_file *mapped_file_new_copy(const struct mapped_file *original, uint64_t image_start);

/* Trades a reference for one to the equal file in `shared`, so that processes hold one path between them. */
struct mapped_file *mapped_file_share(struct map *shared, struct mapped_file *file);
void mapped_files_drop_unused(struct map *shared);

struct mapped_file *mapped_file_ref(struct mapped_file *file);
void mapped_file_unref(struct mapped_file *file);
DEFINE_SCOPED(struct mapped_file *, mapped_file_unref)

/* Whether a mapping has no file behind it. Shared and huge anonymous memory do have an inode. */
bool mapping_is_anonymous(struct file_identity identity, const char *path);

/* The length of a path from the kernel, without its " (deleted)". */
size_t undeleted_length(const char *path);
