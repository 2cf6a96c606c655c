#include "object/buffered_source.h"

#include <string.h>

#include "base/arith.h"

static int read_buffered(const struct source *source, uint64_t offset, void *bytes, size_t size)
{
	const struct buffered_source *buffered = (const struct buffered_source *)source;
	struct read_buffer *buffer = buffered->buffer;

	if (!range_fits(offset - buffer->offset, size, buffer->size)) {
		/* A glance backwards does not displace what lies ahead. */
		if (offset < buffer->offset || size > sizeof(buffer->bytes) ||
		    !range_fits(offset, size, source->size))
			return source_read(buffered->inner, offset, bytes, size);

		size_t filled = min(sizeof(buffer->bytes), source->size - offset);
		int r = source_read(buffered->inner, offset, buffer->bytes, filled);
		buffer->offset = offset;
		buffer->size = r < 0 ? 0 : filled;
		if (r < 0)
			return r;
	}
	memcpy(bytes, buffer->bytes + (offset - buffer->offset), size);
	return 0;
}

void buffered_source_init(struct buffered_source *buffered, const struct source *inner)
{
	buffered->source = (struct source){ read_buffered, inner->size };
	buffered->inner = inner;
	buffered->buffer = &buffered->storage;
	buffered->storage.offset = buffered->storage.size = 0;
}
