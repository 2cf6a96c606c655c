#include "base/gzip.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <limits.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/arith.h"

enum {
	GZIP_WINDOW_BITS = MAX_WBITS + 16,
	STEP_BYTES = 64 * KIB,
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

/* zlib can work a step at a time, which input of unknown size needs. */
static int inflate_step(z_stream *stream, struct buffer *out)
{
	stream->next_out = buffer_extend(out, STEP_BYTES);
	stream->avail_out = STEP_BYTES;
	if (!stream->next_out)
		return Z_MEM_ERROR;

	int status = inflate(stream, Z_NO_FLUSH);
	buffer_truncate(out, out->size - stream->avail_out);
	return status;
}

int gzip_expand(const void *bytes, size_t size, size_t limit, struct buffer *out, struct error *err)
{
	z_stream stream = { .next_in = bytes, .avail_in = min(size, (size_t)UINT_MAX) };
	size_t start = out->size;
	int status = inflateInit2(&stream, GZIP_WINDOW_BITS);

	while (status == Z_OK && out->size - start <= limit) {
		status = inflate_step(&stream, out);
		if (status == Z_STREAM_END && stream.avail_in)
			status = inflateReset(&stream); /* a file may have several members */
	}
	inflateEnd(&stream);

	if (out->size - start > limit)
		return error_set(err, -EFBIG, "it expands to more than the limit of %" PRIu64 " MiB",
		                 limit / MIB);
	if (status == Z_MEM_ERROR)
		return error_no_memory(err);
	if (status != Z_STREAM_END)
		return error_set(err, -EBADMSG, "the gzip data is %s",
		                 status == Z_BUF_ERROR ? "truncated" : "damaged");
	return 0;
}
