/* Follows one perf map or jitdump as it grows. It belongs to one thread at a time. */
#pragma once

#include "base/file.h"
#include "runtime/jit/formats.h"
#include "runtime/jit/home.h"
#include "runtime/jit/table.h"

enum jit_file_kind {
	JIT_DUMP,
	JIT_PERF_MAP,
	JIT_PARENTS_DUMP, /* a fork takes along the code that its parent has generated */
	JIT_PARENTS_PERF_MAP,
	JIT_FILE_KINDS,
};

/* A JIT maps its dump, for profilers to see. */
struct jit_dump_mapping {
	uint64_t inode, start, end;
};

/* What a reading has brought, in the order in which it is to be applied. */
struct jit_news {
	bool is_reset; /* all that the file said before is void */
	struct jit_changes changes;
	struct jit_moment written;
	int problem; /* why the file is of no use, or 0 */
};

struct jit_file {
	enum jit_file_kind kind;
	char *path; /* a perf map's is NULL until it has been looked for */
	struct jit_dump_mapping mapping;

	int fd;                  /* stays open only if the file system is local */
	struct file_stamp stamp; /* all zeros unless the file is being followed */
	int64_t current_ns;      /* all that was written before this has been read */
	int64_t began_ns;        /* of the process */
	uint64_t offset;
	uint64_t doubtful_bytes; /* at the start, which an earlier holder of the PID may have written */
	uint64_t tail_hash;      /* of the bytes before the offset, to notice a rewrite */
	bool is_refused;         /* until it is replaced */
	bool is_behind;          /* the last reading stopped short of the end */
	bool is_mid_rewrite;     /* the last reading met a rewrite that was not over */
	bool was_deleted;
	struct perf_map_parser perf_map;
	struct jitdump_parser dump;
	struct jit_news news;
};

/* `dump_path` is NULL for a perf map. Returns NULL when out of memory. */
struct jit_file *jit_file_new(enum jit_file_kind kind, const char *dump_path,
                              struct jit_dump_mapping mapping);
void jit_file_free(struct jit_file *file);

/* Never blocks. Brings `current_ns` up to now if the file is open and has not changed. */
void jit_file_glance(struct jit_file *file);

/* For a worker. Reads a few megabytes at most, into `news`. `home` is NULL if there is none any more. */
void jit_file_read(struct jit_file *file, const struct jit_home *home);

/* Whether it can be read without a home. */
bool jit_file_is_at_hand(const struct jit_file *file);

static inline bool jit_file_exists(const struct jit_file *file)
{
	return file->stamp.inode;
}
