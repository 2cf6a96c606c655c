/*
 * Where an object's bytes come from. Workers and tests read straight from a file. The sampling
 * thread, which must not wait, reads from a cache that workers fill.
 */
#pragma once

#include <errno.h>
#include <stddef.h>
#include <stdint.h>

struct source {
	/*
	 * Copies exactly `size` bytes from `offset`, counted from the ELF header. Returns 0, -ERANGE
	 * past the end, -EAGAIN if the bytes have been sent for, or another error if they cannot be
	 * had. Pass -EAGAIN up, and never remember a result that an error had a part in.
	 */
	int (*read)(const struct source *source, uint64_t offset, void *bytes, size_t size);
	uint64_t size;
};

static inline int source_read(const struct source *source, uint64_t offset, void *bytes, size_t size)
{
	return source->read(source, offset, bytes, size);
}

/* For callers whose own error codes must not be mixed up with a source's: returns 0, -EAGAIN or -EIO. */
static inline int source_fetch(const struct source *source, uint64_t offset, void *bytes, size_t size)
{
	int r = source_read(source, offset, bytes, size);

	return r == 0 || r == -EAGAIN ? r : -EIO;
}

/* Part of a file. The descriptor is borrowed. */
struct file_source {
	struct source source;
	int fd;
	uint64_t base;
};

struct file_source file_source_of(int fd, uint64_t base, uint64_t size);

/* Borrowed bytes. */
struct memory_source {
	struct source source;
	const void *bytes;
};

struct memory_source memory_source_of(const void *bytes, size_t size);
