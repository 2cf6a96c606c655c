/* A blob is one piece of the code cache: a compiled method, the interpreter, or some stubs. */
#pragma once

#include "runtime/hotspot/layout.h"

struct jvm_blob {
	struct jvm_range extent; /* from its header on */
	uint64_t identity;       /* differs for another blob at the same address */
	enum jvm_blob_kind {
		BLOB_METHOD,
		BLOB_INTERPRETER,
		BLOB_FRAMED_STUBS, /* these keep a frame pointer */
		BLOB_CONTINUATION_STUBS,
		BLOB_OTHER_STUBS,
	} kind;
	char name[64];
	struct jvm_range code;
	uint64_t frame_complete; /* the address from which the frame has its size, or 0 */
	uint32_t frame_bytes;    /* with the return address; 0 if it has no fixed size */

	/* For BLOB_METHOD. */
	uint64_t method, entry, stubs, deopt_handlers[2], metadata;
	int32_t original_pc_offset;
	struct jvm_range pc_descs, scopes;
};

/* Returns false if the address is in no blob. */
bool jvm_blob_find(struct jvm_reader *reader, const struct jvm_layout *layout, uint64_t address,
                   struct jvm_blob *ret);

/* Whether the same blob is there at this moment. */
bool jvm_blob_is_alive(struct jvm_reader *reader, const struct jvm_layout *layout, uint64_t start,
                       uint64_t identity, enum jvm_blob_kind kind);
