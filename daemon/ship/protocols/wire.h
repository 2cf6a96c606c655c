/* What requests are made of: protobuf fields, compression, gRPC's frames, and the headers for them. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "ship/protocol.h"

/* All of these append, and failure is sticky in `out`. Two messages in a row read as their union. */
void wire_put_message(struct buffer *out, const ProtobufCMessage *message);
void wire_put_field(struct buffer *out, unsigned field, const void *bytes, size_t size);
void wire_put_message_field(struct buffer *out, unsigned field, const ProtobufCMessage *message);

/* The message as the route's body: compressed as given, and in a frame if the route is gRPC. */
void wire_put_body(struct buffer *out, const struct route *route, enum compression compression,
                   const struct buffer *message);

/* These set the path, and the headers that go with wire_put_body() and this compression. */
void wire_use_http(struct route *route, const char *path, const char *content_type_header,
                   enum compression compression);
void wire_use_grpc(struct route *route, const char *path, enum compression compression);

/* `line` must outlive the route. */
void wire_add_header(struct route *route, const char *line);

/* Returns 0, or -EFBIG if these many bytes before compression are too many for one request. */
int wire_check_size(const struct route *route, uint64_t size, struct error *err);
