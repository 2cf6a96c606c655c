#include "base/gzip.h"

#include <inttypes.h>
#include <limits.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/arith.h"

enum {
	GZIP_WINDOW_BITS = MAX_WBITS + 16,
	MEMORY_LEVEL = 8,
	STEP_BYTES = 64 * KIB,
};

/* Runs deflate() or inflate() into one more step of the buffer. */
static int step(z_stream *stream, int (*run)(z_stream *, int), int flush, struct buffer *out)
{
	stream->next_out = buffer_extend(out, STEP_BYTES);
	stream->avail_out = STEP_BYTES;
	if (!stream->next_out)
		return Z_MEM_ERROR;

	int status = run(stream, flush);
	buffer_truncate(out, out->size - stream->avail_out);
	return status;
}

void gzip_compress(const void *bytes, size_t size, int level, struct buffer *out)
{
	z_stream stream = { .next_in = bytes, .avail_in = size };
	int status =
		deflateInit2(&stream, level, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY);

	while (status == Z_OK && size <= UINT_MAX)
		status = step(&stream, deflate, Z_FINISH, out);
	deflateEnd(&stream);
	out->failed |= status != Z_STREAM_END;
}

int gzip_expand(const void *bytes, size_t size, size_t limit, struct buffer *out, struct error *err)
{
	z_stream stream = { .next_in = bytes, .avail_in = min(size, (size_t)UINT_MAX) };
	size_t start = out->size;
	int status = inflateInit2(&stream, GZIP_WINDOW_BITS);

	while (status == Z_OK && out->size - start <= limit) {
		status = step(&stream, inflate, Z_NO_FLUSH, out);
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
