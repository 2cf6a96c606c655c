/* Memory that holds other processes' stack bytes. It stays out of core dumps and of our children. */
#pragma once

#include <stddef.h>
#include <sys/mman.h>

/* Maps part of `fd`, or private memory if that is -1. Returns NULL and sets errno on failure. */
static inline void *secret_memory_map(size_t size, int protection, int fd, off_t offset)
{
	void *memory =
		mmap(NULL, size, protection, fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, offset);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, size, MADV_DONTDUMP);
	madvise(memory, size, MADV_DONTFORK);
	return memory;
}

static inline void secret_memory_unmap(const void *memory, size_t size)
{
	if (memory)
		munmap((void *)memory, size);
}
