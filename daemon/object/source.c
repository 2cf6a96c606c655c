#include "object/source.h"

#include <string.h>

#include "base/arith.h"
#include "base/file.h"

static int read_from_file(const struct source *source, uint64_t offset, void *bytes, size_t size)
{
	const struct file_source *file = (const struct file_source *)source;

	if (!range_fits(offset, size, source->size))
		return -ERANGE;
	return read_exactly_at(file->fd, bytes, size, file->base + offset);
}

struct file_source file_source_of(int fd, uint64_t base, uint64_t size)
{
	return (struct file_source){ { read_from_file, size }, fd, base };
}

static int read_from_memory(const struct source *source, uint64_t offset, void *bytes, size_t size)
{
	const struct memory_source *memory = (const struct memory_source *)source;

	if (!range_fits(offset, size, source->size))
		return -ERANGE;
	if (size)
		memcpy(bytes, (const char *)memory->bytes + offset, size);
	return 0;
}

struct memory_source memory_source_of(const void *bytes, size_t size)
{
	return (struct memory_source){ { read_from_memory, size }, bytes };
}
