#include "store/block.h"

void block_codec_done(struct block_codec *codec)
{
	ZSTD_freeCCtx(codec->compressor);
	ZSTD_freeDCtx(codec->decompressor);
	*codec = (struct block_codec){ 0 };
}

int block_compress(struct block_codec *codec, const struct buffer *plain, struct buffer *out)
{
	size_t room = ZSTD_compressBound(plain->size);

	if (plain->size > BLOCK_MAX_BYTES)
		return -EFBIG;
	if (!codec->compressor && (codec->compressor = ZSTD_createCCtx()))
		ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_checksumFlag, 1);
	buffer_truncate(out, 0);
	if (plain->failed || !codec->compressor || !buffer_extend(out, room))
		return -ENOMEM;

	size_t size = ZSTD_compress2(codec->compressor, out->bytes, room, plain->bytes, plain->size);
	if (ZSTD_isError(size))
		return -ENOMEM;
	buffer_truncate(out, size);
	return 0;
}

int block_decompress(struct block_codec *codec, struct cursor block, struct buffer *out)
{
	/* An unknown size and an error are both above the limit. */
	unsigned long long size = ZSTD_getFrameContentSize(block.next, block.left);

	if (size > BLOCK_MAX_BYTES)
		return -EBADMSG;
	if (!codec->decompressor)
		codec->decompressor = ZSTD_createDCtx();
	buffer_truncate(out, 0);
	out->failed = false;
	if (!codec->decompressor || !buffer_extend(out, size))
		return -ENOMEM;
	if (ZSTD_decompressDCtx(codec->decompressor, out->bytes, size, block.next, block.left) != size)
		return -EBADMSG;
	return 0;
}
