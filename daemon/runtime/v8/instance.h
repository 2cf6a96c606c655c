/* V8 in one process. */
#pragma once

#include "runtime/v8/catalog.h"

enum {
	V8_REMEMBERED_SITES = 1024
};

struct v8_instance {
	struct runtime_instance base;
	enum {
		V8_UNREAD,
		V8_READY,
		V8_UNSUPPORTED,
	} state;
	struct v8_layout layout;
	struct v8_catalog catalog;
	int64_t told_ns; /* when the sampler was last given the settings */

	/* ELF addresses in V8's file, and whether they are in a builtin. */
	uint32_t sites[V8_REMEMBERED_SITES];

	/* For the sample at hand. */
	bool waits;
	size_t next_sampled;
};
