/* The worker's side of getting at a mapped file: find it, load it, read parts of it. */
#pragma once

#include "base/workers.h"
#include "object/elf_headers.h"
#include "process/module.h"

struct file_job {
	struct job job;

	struct file_locator locator;
	char *path;
	int last_root_fd;
	bool is_known;   /* contents with `stamp`, `build_id` and `base` are loaded already */
	bool may_load;   /* if they are others, load those; else fail with -ESTALE */
	bool is_open;    /* its module has a descriptor, and needs no second one for the same contents */
	bool wants_root; /* even if `found.fd` spares the search */
	struct file_stamp stamp;
	char build_id[2 * MAX_BUILD_ID_BYTES + 1];
	struct block_indexes wanted;
	struct memory_comparison {
		uint64_t runtime_address, file_offset, size; /* no comparison if the size is 0 */
	} comparison;

	int result; /* -ENOEXEC: no ELF file; -EILSEQ: the process's memory differs from the file */
	struct error error;
	struct found_file found; /* `fd` may be set beforehand, to spare the search */
	uint64_t base;
	struct object *object; /* if it was loaded */
	ARRAY(struct block *) blocks;
};

/* Returns NULL when out of memory. */
struct file_job *file_job_new(const struct file_locator *locator, const char *path);
