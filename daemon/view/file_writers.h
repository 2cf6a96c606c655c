/*
 * A profile as a file for other tools; docs/formats.md describes each. The writers append to `out`
 * and show the profile's default sample type.
 */
#pragma once

#include <inttypes.h>

#include "base/arith.h"
#include "base/buffer.h"
#include "profile/profile.h"

/* A small profile can stand for a huge file, as these formats repeat every name and every frame. */
#define FILE_WRITER_MAX_BYTES GIB

int folded_write(const struct profile *profile, struct buffer *out, struct error *err);
int speedscope_write(const struct profile *profile, struct buffer *out, struct error *err);
int flame_svg_write(const struct profile *profile, struct buffer *out, struct error *err);
int parquet_write(const struct profile *profile, struct buffer *out, struct error *err);

/* Whether a writer may go on. */
static inline int file_writer_check(const struct buffer *out, struct error *err)
{
	if (out->size > FILE_WRITER_MAX_BYTES)
		return error_set(err, -EFBIG,
		                 "it would pass the limit of %" PRIu64 " MiB; narrow it with --focus",
		                 FILE_WRITER_MAX_BYTES / MIB);
	return out->failed ? error_no_memory(err) : 0;
}

/* The number in a sample's label, or `otherwise`. `key` is a string of the profile, or 0. */
static inline int64_t sample_number(const struct profile *profile, uint32_t sample, uint32_t key,
                                    int64_t otherwise)
{
	const struct profile_label *label =
		profile_find_label(profile, profile_sample(profile, sample)->labels, key);

	return label && !label->text ? label->number : otherwise;
}
