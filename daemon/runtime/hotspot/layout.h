/* Where a JVM keeps what, from the tables in which it describes itself to debuggers. */
#pragma once

#include "runtime/hotspot/reader.h"

enum {
	JVM_OLDEST_RELEASE = 11,
	JVM_NEWEST_RELEASE = 25,
	JVM_MAX_HEAPS = 8,
	JVM_MAX_METHOD_ENTRIES = 64,
	JVM_MAX_HEADER_BYTES = 512, /* a field that lies further into its structure is taken to be absent */
};

/* libjvm's exported variables. */
enum jvm_export {
	JVM_FIELDS,
	JVM_FIELD_STRIDE,
	JVM_FIELD_OWNER_AT,
	JVM_FIELD_NAME_AT,
	JVM_FIELD_TYPE_AT,
	JVM_FIELD_OFFSET_AT,
	JVM_FIELD_ADDRESS_AT,
	JVM_TYPES,
	JVM_TYPE_STRIDE,
	JVM_TYPE_NAME_AT,
	JVM_TYPE_SIZE_AT,
	JVM_EXPORT_COUNT
};

extern const char *const jvm_export_names[JVM_EXPORT_COUNT];

struct jvm_range {
	uint64_t start, end;
};

static inline bool jvm_range_holds(struct jvm_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

struct jvm_heap {
	struct jvm_range reserved;
	uint64_t segment_map;
	unsigned segment_shift;
};

struct jvm_layout {
	unsigned release; /* the 17 of 17.0.9 */
	char version[64];

	struct {
		uint64_t release, version, heaps, interpreter, call_stub_return, counters;
		uint64_t may_redefine; /* 0 if the JVM does not tell */
	} statics;                     /* their addresses */
	struct {
		uint64_t heap_block, nmethod, const_method, constant_pool, codelet;
	} bytes;
	struct {
		struct jvm_field length, items;
	} array;
	struct {
		struct jvm_field memory, segment_map, segment_shift, low, high, block_is_used;
	} heap;
	struct {
		struct jvm_field name, size, frame_words, frame_complete, code_begin, code_offset,
			data_offset;
		struct jvm_field mutable_data, relocation_size;
	} blob;
	struct {
		struct jvm_field method, compile_id, entry, entry_offset, stub_offset, original_pc_offset;
		struct jvm_field deopt, deopt_offset, handle_deopt, handle_deopt_offset;
		struct jvm_field immutable_data, immutable_size, metadata_offset, pcs_offset;
		struct jvm_field dependencies_offset, scopes, scopes_offset;
	} nmethod;
	struct {
		struct jvm_field pc_offset, scope_offset;
		uint64_t bytes;
	} pc_desc;
	struct {
		struct jvm_field const_method, constants, flags, code_size, name_index;
	} method;
	struct {
		struct jvm_field holder, length, file_index;
	} pool;
	struct {
		struct jvm_field name, file_index;
	} class;
	struct {
		struct jvm_field length, body;
	} symbol;
	struct {
		struct jvm_field buffer, end, codelet_size, codelet_description;
	} interpreter;

	/* These are fixed once the JVM has started. */
	struct jvm_heap heaps[JVM_MAX_HEAPS];
	size_t heap_count;
	uint64_t call_stub_return;
	uint64_t unloaded_classes; /* where the JVM counts them, or 0 */

	/* The interpreter's code that builds frames. It is read when a thread is first seen in there. */
	struct jvm_range method_entries[JVM_MAX_METHOD_ENTRIES];
	size_t method_entry_count;
};

/*
 * `exports` holds runtime addresses. Returns 0; -EAGAIN if the JVM has not got far enough; or -ENOTSUP, with
 * the version filled in if it could be read. Check the reader's `lost` first.
 */
int jvm_layout_read(struct jvm_reader *reader, const uint64_t exports[JVM_EXPORT_COUNT],
                    struct jvm_layout *layout);

/* The code heap that an address lies in, or NULL. */
const struct jvm_heap *jvm_heap_of(const struct jvm_layout *layout, uint64_t address);

/* From the start of the lowest code heap to the end of the highest. */
struct jvm_range jvm_span_of_heaps(const struct jvm_layout *layout);

/* The method entry that an address in the interpreter lies in, or NULL. */
const struct jvm_range *jvm_method_entry_of(struct jvm_reader *reader, struct jvm_layout *layout,
                                            uint64_t address);
