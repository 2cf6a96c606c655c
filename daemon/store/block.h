/* What every stored blob is made of: variable-length numbers, in a zstd frame with a checksum. */
#pragma once

#include <zstd.h>

#include "base/arith.h"
#include "base/buffer.h"
#include "base/cursor.h"

#define BLOCK_MAX_BYTES (64 * MIB)

/* All zeros is ready for use. */
struct block_codec {
	ZSTD_CCtx *compressor;
	ZSTD_DCtx *decompressor;
};

void block_codec_done(struct block_codec *codec);

/* Both replace the contents of `out`. -EFBIG: over the limit. -EBADMSG: damaged. */
int block_compress(struct block_codec *codec, const struct buffer *plain, struct buffer *out);
int block_decompress(struct block_codec *codec, struct cursor block, struct buffer *out);

static inline void append_signed(struct buffer *out, int64_t value)
{
	buffer_append_uleb128(out, ((uint64_t)value << 1) ^ (value < 0 ? UINT64_MAX : 0));
}

/* A query reads millions of numbers, and nearly all take three bytes or fewer. */
static inline uint64_t read_unsigned(struct cursor *in)
{
	const uint8_t *bytes = in->next;

	if (in->left < 3 || bytes[0] & bytes[1] & bytes[2] & 0x80) {
		struct cursor rest = *in; /* a copy, so that the caller's can stay in registers */
		uint64_t value = cursor_uleb128(&rest);

		*in = rest;
		return value;
	}
	if (bytes[0] < 0x80) {
		in->next++;
		in->left--;
		return bytes[0];
	}

	uint32_t third = bytes[1] >> 7;
	in->next += 2 + third;
	in->left -= 2 + third;
	return (bytes[0] & 0x7f) | (bytes[1] & 0x7f) << 7 | (bytes[2] & -third) << 14;
}

static inline int64_t read_signed(struct cursor *in)
{
	uint64_t zigzag = read_unsigned(in);

	return (int64_t)((zigzag >> 1) ^ -(zigzag & 1));
}

/* A larger number fails the cursor. */
static inline uint32_t read_at_most(struct cursor *in, uint32_t most)
{
	uint64_t value = read_unsigned(in);

	if (value <= most)
		return value;
	cursor_fail(in);
	return 0;
}

/* The number of items that follow, each of at least one byte. */
static inline uint32_t read_count(struct cursor *in)
{
	return read_at_most(in, min(in->left, (size_t)UINT32_MAX));
}
