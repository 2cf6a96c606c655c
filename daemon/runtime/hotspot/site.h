/* All that the walk needs to know of one address in the code cache. */
#pragma once

#include "runtime/hotspot/memo.h"
#include "runtime/hotspot/rules.h"
#include "runtime/runtime.h"

/* One block of memory, for free(). */
struct jvm_site {
	size_t bytes;
	enum jvm_site_kind {
		SITE_IS_NO_RETURN, /* no frame returns to this address */
		SITE_IS_COMPILED,
		SITE_IS_DEOPTIMIZED, /* the frame holds the address that it would have returned to */
		SITE_IS_INTERPRETED,
		SITE_IS_STUB,
		SITE_IS_RETURN_BARRIER, /* a virtual thread's older frames are in the heap */
	} kind;
	bool is_interrupted;
	struct jvm_rules rules;
	size_t line_count; /* 0 if the methods could not be read */
	struct runtime_line lines[];
};

/* An interrupted frame differs from one that returns to the same address. */
static inline uint64_t jvm_site_key(uint64_t pc, bool is_interrupted)
{
	return pc << 1 | is_interrupted;
}

static inline uint64_t jvm_site_key_pc(uint64_t key)
{
	return key >> 1;
}

/* Where the frame's code is: a call may be a blob's last instruction. */
static inline uint64_t jvm_site_key_address(uint64_t key)
{
	return jvm_site_key_pc(key) - !(key & 1);
}

/* Belongs to one job. */
struct jvm_site_reader {
	struct jvm_reader *reader;
	struct jvm_layout *layout;
	struct jvm_memo *memo;
};

/* Returns NULL if the blob cannot be read, or without memory. */
struct jvm_site *jvm_site_read(struct jvm_site_reader *sites, const struct jvm_blob *blob, uint64_t key);
