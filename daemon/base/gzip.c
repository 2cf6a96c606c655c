#include "base/gzip.h"

#include <inttypes.h>
#include <libdeflate.h>

#include "base/arith.h"
#include "base/cursor.h"
#include "base/scope.h"

enum {
	MAX_RATIO = 1032, /* of deflate */
};

void gzip_compress(const void *bytes, size_t size, int level, struct buffer *out)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);
	size_t start = out->size, room = libdeflate_gzip_compress_bound(compressor, size);
	void *packed = compressor ? buffer_extend(out, room) : NULL;

	if (packed)
		buffer_truncate(
			out, start + libdeflate_gzip_compress(compressor, bytes ?: "", size, packed, room));
	else
		out->failed = true;
	libdeflate_free_compressor(compressor);
}

DEFINE_SCOPED(struct libdeflate_decompressor *, libdeflate_free_decompressor)

/* A file ends in the size of its last member, which is mostly the only one. */
static size_t guess_size(const uint8_t *bytes, size_t size)
{
	struct cursor end = cursor_over(bytes, size);

	cursor_bytes(&end, size - sizeof(uint32_t));
	return min((size_t)cursor_u32(&end), size * MAX_RATIO);
}

int gzip_expand(const void *bytes, size_t size, size_t limit, struct buffer *out, struct error *err)
{
	scoped(libdeflate_free_decompressor) struct libdeflate_decompressor *decompressor =
		libdeflate_alloc_decompressor();
	struct cursor members = cursor_over(bytes, size);
	size_t start = out->size, room = min(guess_size(bytes, size) + 1, limit);

	do {
		size_t end = out->size, left = room - (end - start), read_bytes, written_bytes;
		void *place = decompressor ? buffer_extend(out, left) : NULL;

		if (!place)
			return error_no_memory(err);

		enum libdeflate_result result = libdeflate_gzip_decompress_ex(
			decompressor, members.next, members.left, place, left, &read_bytes, &written_bytes);
		buffer_truncate(out, result == LIBDEFLATE_SUCCESS ? end + written_bytes : end);
		if (result == LIBDEFLATE_SUCCESS)
			cursor_bytes(&members, read_bytes);
		else if (result != LIBDEFLATE_INSUFFICIENT_SPACE)
			return error_set(err, -EBADMSG, "the gzip data is truncated or damaged");
		else if (room == limit)
			return error_set(err, -EFBIG, "it expands to more than the limit of %" PRIu64 " MiB",
			                 limit / MIB);
		else
			room = min(2 * room, limit); /* and the member is started again */
	} while (members.left);
	return 0;
}
