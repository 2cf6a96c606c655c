#include "ship/protocols/wire.h"

#include <assert.h>
#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <zstd.h>

#include "base/gzip.h"

enum {
	GRPC_PREFIX_BYTES = 5,
	ZSTD_LEVEL = 3,
};

void wire_put_message(struct buffer *out, const ProtobufCMessage *message)
{
	uint8_t *room = buffer_extend(out, protobuf_c_message_get_packed_size(message));

	if (room)
		protobuf_c_message_pack(message, room);
}

static void put_length(struct buffer *out, unsigned field, size_t size)
{
	buffer_append_uleb128(out, field << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
	buffer_append_uleb128(out, size);
}

void wire_put_field(struct buffer *out, unsigned field, const void *bytes, size_t size)
{
	put_length(out, field, size);
	if (size)
		buffer_append(out, bytes, size);
}

void wire_put_message_field(struct buffer *out, unsigned field, const ProtobufCMessage *message)
{
	put_length(out, field, protobuf_c_message_get_packed_size(message));
	wire_put_message(out, message);
}

static void put_zstd(struct buffer *out, const struct buffer *plain)
{
	size_t start = out->size, room = ZSTD_compressBound(plain->size);
	void *place = buffer_extend(out, room);

	if (!place)
		return;

	size_t size = ZSTD_compress(place, room, plain->bytes, plain->size, ZSTD_LEVEL);
	buffer_truncate(out, start + (ZSTD_isError(size) ? 0 : size));
	out->failed |= ZSTD_isError(size);
}

void wire_put_body(struct buffer *out, const struct route *route, enum compression compression,
                   const struct buffer *message)
{
	size_t start = out->size;

	out->failed |= message->failed;
	if (route->grpc)
		buffer_extend(out, GRPC_PREFIX_BYTES);
	if (compression == COMPRESSION_GZIP)
		gzip_compress(message->bytes, message->size, GZIP_LEVEL_FAST, out);
	else if (compression == COMPRESSION_ZSTD)
		put_zstd(out, message);
	else
		buffer_append(out, message->bytes, message->size);
	if (!route->grpc || out->failed)
		return;

	uint32_t size = htobe32(out->size - start - GRPC_PREFIX_BYTES);
	out->bytes[start] = compression != COMPRESSION_NONE;
	memcpy(out->bytes + start + 1, &size, sizeof(size));
}

void wire_add_header(struct route *route, const char *line)
{
	size_t count = 0;

	while (route->headers[count])
		count++;
	assert(count < ROUTE_MAX_HEADERS);
	route->headers[count] = line;
}

void wire_use_http(struct route *route, const char *path, const char *content_type_header,
                   enum compression compression)
{
	snprintf(route->path, sizeof(route->path), "%s", path);
	wire_add_header(route, content_type_header);
	if (compression != COMPRESSION_NONE)
		wire_add_header(route, compression == COMPRESSION_ZSTD ? "Content-Encoding: zstd"
		                                                       : "Content-Encoding: gzip");
}

void wire_use_grpc(struct route *route, const char *path, enum compression compression)
{
	snprintf(route->path, sizeof(route->path), "%s", path);
	route->grpc = true;
	wire_add_header(route, "Content-Type: application/grpc");
	wire_add_header(route, "TE: trailers");
	if (compression != COMPRESSION_NONE)
		wire_add_header(route, compression == COMPRESSION_ZSTD ? "grpc-encoding: zstd"
		                                                       : "grpc-encoding: gzip");
}

int wire_check_size(const struct route *route, uint64_t size, struct error *err)
{
	if (size <= route->max_bytes)
		return 0;
	return error_set(err, -EFBIG, "the profile takes more than the %" PRIu64 " bytes of one request",
	                 route->max_bytes);
}
