/* Finds the separate files that hold a binary's debug data. It blocks, so it runs on a worker. */
#pragma once

#include <stdint.h>

#include "symbol/elf_file.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

/* The last checksum that a search computed, so that the next one need not read the file again. */
struct known_checksum {
	struct file_stamp file;
	uint32_t crc;
};

/* Descriptors are borrowed, and may be -1. */
struct debug_search {
	int fd, root_fd;
	uint64_t base;
	const char *path;
	const char *build_id;
	const char *debug_dirs; /* each ends in a NUL, and an empty one ends the list */
	const char *cache_dir;  /* of downloads, or "" */
};

struct debug_files {
	int debug_fd;            /* the caller's to close, or -1 */
	int shared_fd;           /* what dwz moved out of the DWARF; likewise */
	struct build_id missing; /* of a file that would help and was not found */
	char mismatched[256];    /* the path of a file that was passed over while none fitted, or "" */
	struct known_checksum checksum;
};

/* `files->checksum` is read as well as written. Only files that were verified to match are returned. */
void debug_search_run(const struct debug_search *search, struct debug_files *files);
