/*
 * One of the Go runtime's lists of profile records. A bucket is a header, a stack and counters. It is put at
 * the head of its list, never moves and is never freed, and only its counters change.
 */
#pragma once

#include "base/cursor.h"
#include "pipeline/sources/go/program.h"

enum {
	GO_MAX_BUCKETS = 131072,
	GO_MAX_BUCKET_FRAMES = 1024,
};

/* The runtime's numbers. */
enum go_bucket_kind {
	GO_HEAP_BUCKET = 1,
	GO_BLOCK_BUCKET,
	GO_MUTEX_BUCKET,
};

struct go_bucket {
	uint64_t address;
	uint32_t frame_count;
	double paid[2]; /* the caller's: how much of its counters has been passed on */
};

/* Starts as zeros, but for the kind. */
struct go_bucket_list {
	enum go_bucket_kind kind;
	uint64_t head_variable; /* 0 until the list has a bucket by which to tell it */
	uint64_t known_head;
	bool is_over_limit;
	ARRAY(struct go_bucket) buckets; /* by address */
};

void go_bucket_list_done(struct go_bucket_list *list);

/* Learns of the buckets that are new. Fails as process_memory_read() does, or with -ENOMEM. */
int go_bucket_list_extend(struct go_bucket_list *list, const struct go_program *program);

struct go_bucket_contents {
	uint64_t object_bytes;
	struct cursor stack, counters;
};

/* Reads every known bucket. Fails as go_bucket_list_extend() does. */
int go_bucket_list_visit(struct go_bucket_list *list, const struct go_program *program,
                         void (*visit)(void *context, struct go_bucket *bucket,
                                       struct go_bucket_contents contents),
                         void *context);
