/* The pprof format, in and out. docs/formats.md says what is written and what is accepted. */
#pragma once

#include "base/arith.h"
#include "base/buffer.h"
#include "profile/profile.h"

/* Limits on input: its size, before and after decompression, and the memory that it may turn into. */
#define PPROF_MAX_BYTES (256 * MIB)
#define PPROF_MAX_MEMORY_BYTES GIB

/* And on its parts. Inlined calls count as frames. */
enum {
	PPROF_MAX_RECORDS = 20000000,
	PPROF_MAX_RECORD_BYTES = MIB,
	PPROF_MAX_LABELS = 25000000,
	PPROF_MAX_DEPTH = 65536,
	PPROF_MAX_FRAMES = 250000000,
};

enum pprof_compression {
	PPROF_BARE,
	PPROF_GZIP_FAST, /* for the network */
	PPROF_GZIP,      /* for files */
};

/*
 * Appends the profile. The main mapping comes first, and IDs equal position + 1. A mapping claims
 * the has_* flags that it has in memory, and has_functions if all its locations have names.
 */
int pprof_encode(const struct profile *profile, enum pprof_compression compression, struct buffer *out,
                 struct error *err);

/*
 * Reads any producer's profile: protobuf, or the older formats of gperftools, with or without
 * gzip. The result has at least one sample type. -EBADMSG: empty, truncated or foreign. -EFBIG:
 * over a limit.
 */
int pprof_decode(const void *bytes, size_t size, struct profile **ret, struct error *err);

/* The same for a file, or for standard input if the path is "-". The message names the file. */
int pprof_read_file(const char *path, struct profile **ret, struct error *err);
