/* The segment that a writer is filling. All zeros is none: the next batch starts one. */
#pragma once

#include "profile/batch.h"
#include "store/encoder.h"

struct open_segment {
	int64_t id;
	int64_t time_ns; /* of its first batch */
	int64_t parts;
	uint64_t stored_bytes;

	struct encoder encoder;
	struct block_codec codec;
	struct intern series_keys;
	ARRAY(int64_t) series_ids;
};

void open_segment_done(struct open_segment *segment);
size_t open_segment_memory_bytes(const struct open_segment *segment);

/* Commits all of the batch, or none of it and ends the segment. The batch must not be empty. */
int open_segment_append(struct open_segment *segment, struct database *db, const struct profile_batch *batch,
                        struct error *err);
