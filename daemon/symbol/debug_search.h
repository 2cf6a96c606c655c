/* Finds the separate files that hold a binary's debug data. It blocks, so it runs on a worker. */
#pragma once

#include <stdint.h>

#include "symbol/elf_file.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

/* How far a search has come with a file's checksum, so that the next one can go on from there. */
struct partial_checksum {
	struct file_stamp file;
	uint64_t done_bytes;
	uint32_t crc;
};

/* Descriptors are borrowed, and may be -1. */
struct debug_search {
	int fd, root_fd;
	struct file_stamp stamp; /* as in a request */
	uint64_t base;
	struct build_id build_id;
	const char *path;
	const char *debug_dirs; /* each ends in a NUL, and an empty one ends the list */
	const char *cache_dir;  /* of downloads, or "" */
	bool binary_only;       /* only see that it can be read */
};

struct debug_files {
	int debug_fd;                                /* the caller's to close, or -1 */
	int shared_fd;                               /* what dwz moved out of the DWARF; likewise */
	struct file_stamp debug_stamp, shared_stamp; /* when they were verified */
	struct build_id missing;                     /* of a file that would help and was not found */
	char mismatched[256]; /* the path of a file that was passed over while none fitted, or "" */
	struct partial_checksum checksum;
	bool binary_has_changed; /* its descriptor must not be read for names */
	bool is_unfinished;      /* there was no time or memory to verify a file */
};

/* `files->checksum` is read as well as written. Only files that were verified to match are returned. */
void debug_search_run(const struct debug_search *search, struct debug_files *files);
