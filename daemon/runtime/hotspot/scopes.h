/* Which methods, inlined into each other, a place in compiled code stands for. */
#pragma once

#include "runtime/hotspot/blob.h"

enum {
	JVM_MAX_SCOPES = 64
};

struct jvm_scope {
	uint64_t method;
	int64_t bytecode_index; /* -1 before the first, as when a lock is taken */
};

/* The first place at or after an address that the compiler has described. */
struct jvm_pc_desc {
	uint64_t address;
	uint32_t scope_offset; /* 0 if there is none */
};

struct jvm_pc_desc jvm_pc_desc_from(struct jvm_reader *reader, const struct jvm_layout *layout,
                                    const struct jvm_blob *blob, uint64_t address);

/*
 * Only calls and safepoints are described, so any other instruction counts with the first of those that it
 * leads to. Returns that one's scope offset, or 0 if the method returns first.
 */
uint32_t jvm_scope_ahead(struct jvm_reader *reader, const struct jvm_layout *layout,
                         const struct jvm_blob *blob, uint64_t pc);

/* The innermost comes first. Returns how many, or 0 if the data does not lead to the blob's own method. */
size_t jvm_scopes_read(struct jvm_reader *reader, const struct jvm_layout *layout,
                       const struct jvm_blob *blob, uint32_t scope_offset,
                       struct jvm_scope scopes[JVM_MAX_SCOPES]);
