/* For protocols that read more from an answer than route_judge() does for all. */
#pragma once

#include "base/cursor.h"
#include "ship/protocol.h"

enum grpc_code {
	GRPC_OK = 0,
	GRPC_UNKNOWN = 2,
	GRPC_INTERNAL = 13,
	GRPC_UNAUTHENTICATED = 16,
};

/* The body without gRPC's frame. It is empty if the frame is cut off or compressed. */
struct cursor reply_message(const struct route *route, const struct reply *reply);

/* Sets the text to "STATUS: WORDS" in one line. Long words lose their middle, as the cause comes last. */
void outcome_describe(struct outcome *outcome, const char *status, const char *words);
