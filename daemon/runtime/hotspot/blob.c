#include "runtime/hotspot/blob.h"

#include "base/arith.h"
#include "base/hash.h"
#include "base/text.h"

enum {
	FREE_SEGMENT = 0xff,
	MAX_SEGMENT_HOPS = 4096,
	MAX_FRAME_WORDS = 1 << 17,
};

/* A copy of the heap block's header and of the blob's, which follows it. */
struct header {
	const struct jvm_layout *layout;
	uint8_t bytes[3 * JVM_MAX_HEADER_BYTES];
};

static size_t header_size(const struct jvm_layout *layout)
{
	return layout->bytes.heap_block + layout->bytes.nmethod;
}

/* Offsets are signed, but for those of two bytes. */
static int64_t get(const struct header *header, struct jvm_field field)
{
	struct cursor cursor = cursor_over(header->bytes, header_size(header->layout));

	cursor_bytes(&cursor, header->layout->bytes.heap_block + field.offset);

	uint64_t value = cursor_number(&cursor, field.size);
	return field.size == sizeof(int32_t) ? (int32_t)value : (int64_t)value;
}

/* 0 for a free block. No two compilations have the same number. */
static uint64_t identity_of(const struct header *header, enum jvm_blob_kind kind)
{
	const struct jvm_layout *layout = header->layout;
	int64_t parts[] = {
		get(header, layout->blob.name),
		get(header, layout->blob.size),
		kind == BLOB_METHOD ? get(header, layout->nmethod.compile_id) : 0,
		kind == BLOB_METHOD ? get(header, layout->nmethod.method) : 0,
	};

	return header->bytes[layout->heap.block_is_used.offset] == 1 ? hash_bytes(parts, sizeof(parts)) | 1
	                                                             : 0;
}

/* Each byte of the segment map says how far to go back towards its block's start. Returns 0 if it is free. */
static uint64_t find_block(struct jvm_reader *reader, const struct jvm_heap *heap, uint64_t address)
{
	uint64_t segment = (address - heap->reserved.start) >> heap->segment_shift;

	for (unsigned hops = 0; hops < MAX_SEGMENT_HOPS; hops++) {
		uint64_t back = jvm_read_number(reader, heap->segment_map + segment, 1);

		if (reader->failed || back == FREE_SEGMENT || back > segment)
			break;
		if (!back)
			return heap->reserved.start + (segment << heap->segment_shift);
		segment -= back;
	}
	return 0;
}

static enum jvm_blob_kind kind_of(const char *name)
{
	if (text_equal(name, "nmethod") || text_equal(name, "native nmethod"))
		return BLOB_METHOD;
	if (text_equal(name, "Interpreter"))
		return BLOB_INTERPRETER;
	if (text_after(name, "StubRoutines"))
		return strcasestr(name, "continuation") || strstr(name, "(3)") ? BLOB_CONTINUATION_STUBS
		                                                               : BLOB_FRAMED_STUBS;
	return strcasestr(name, "upcall") ? BLOB_FRAMED_STUBS : BLOB_OTHER_STUBS;
}

/* Older releases keep addresses where newer ones keep offsets. */
static uint64_t address_in(const struct header *header, struct jvm_field address, uint64_t base,
                           struct jvm_field offset)
{
	return address.size ? (uint64_t)get(header, address) : base + get(header, offset);
}

/* Release 23 moved the debug data out of the blob, and release 25 the table of methods. */
static void locate_debug_data(const struct header *header, struct jvm_blob *blob)
{
	const struct jvm_layout *layout = header->layout;
	uint64_t start = blob->extent.start, apart = get(header, layout->nmethod.immutable_data);

	if (layout->nmethod.immutable_data.size) {
		blob->scopes = (struct jvm_range){ apart + get(header, layout->nmethod.scopes_offset),
			                           apart + get(header, layout->nmethod.immutable_size) };
		blob->pc_descs = (struct jvm_range){ apart + get(header, layout->nmethod.pcs_offset),
			                             blob->scopes.start };
		blob->metadata = blob->code.end + get(header, layout->nmethod.metadata_offset);
	} else {
		blob->pc_descs =
			(struct jvm_range){ start + get(header, layout->nmethod.pcs_offset),
			                    start + get(header, layout->nmethod.dependencies_offset) };
		blob->scopes =
			(struct jvm_range){ get(header, layout->nmethod.scopes), blob->pc_descs.start };
		blob->metadata = start + get(header, layout->nmethod.metadata_offset);
	}
	if (layout->blob.mutable_data.size)
		blob->metadata = (uint64_t)get(header, layout->blob.mutable_data) +
		                 get(header, layout->blob.relocation_size);
}

static void describe_method(const struct header *header, struct jvm_blob *blob)
{
	const struct jvm_layout *layout = header->layout;
	uint64_t start = blob->extent.start;

	blob->method = get(header, layout->nmethod.method);
	blob->entry =
		address_in(header, layout->nmethod.entry, blob->code.start, layout->nmethod.entry_offset);
	blob->stubs = start + get(header, layout->nmethod.stub_offset);
	blob->deopt_handlers[0] =
		address_in(header, layout->nmethod.deopt, start, layout->nmethod.deopt_offset);
	blob->deopt_handlers[1] =
		address_in(header, layout->nmethod.handle_deopt, start, layout->nmethod.handle_deopt_offset);
	blob->original_pc_offset = (int32_t)get(header, layout->nmethod.original_pc_offset);
	locate_debug_data(header, blob);
}

static void describe(const struct header *header, uint64_t start, struct jvm_blob *blob)
{
	const struct jvm_layout *layout = header->layout;
	uint64_t frame_words = get(header, layout->blob.frame_words);
	uint64_t complete = get(header, layout->blob.frame_complete);

	blob->extent = (struct jvm_range){ start, start + get(header, layout->blob.size) };
	blob->kind = kind_of(blob->name);
	blob->identity = identity_of(header, blob->kind);
	blob->code = (struct jvm_range){ address_in(header, layout->blob.code_begin, start,
		                                    layout->blob.code_offset),
		                         start + get(header, layout->blob.data_offset) };
	blob->frame_bytes = frame_words < MAX_FRAME_WORDS ? frame_words * sizeof(uint64_t) : 0;
	blob->frame_complete = complete < INT16_MAX ? blob->code.start + complete : 0;
	if (blob->kind == BLOB_METHOD)
		describe_method(header, blob);
}

bool jvm_blob_find(struct jvm_reader *reader, const struct jvm_layout *layout, uint64_t address,
                   struct jvm_blob *ret)
{
	const struct jvm_heap *heap = jvm_heap_of(layout, address);
	uint64_t block = heap ? find_block(reader, heap, address) : 0;
	struct header header = { layout };
	struct jvm_blob blob = { 0 };

	if (!block)
		return false;
	jvm_read(reader, block, header.bytes, header_size(layout));
	jvm_read_text(reader, get(&header, layout->blob.name), blob.name, sizeof(blob.name));
	text_make_printable(blob.name);
	describe(&header, block + layout->bytes.heap_block, &blob);
	if (reader->failed || !blob.identity || blob.extent.end > heap->reserved.end ||
	    !jvm_range_holds(blob.extent, address) || !jvm_range_holds(blob.code, address))
		return false;
	*ret = blob;
	return true;
}

bool jvm_blob_is_alive(struct jvm_reader *reader, const struct jvm_layout *layout, uint64_t start,
                       uint64_t identity, enum jvm_blob_kind kind)
{
	struct header header = { layout };

	jvm_read_afresh(reader, start - layout->bytes.heap_block, header.bytes, header_size(layout));
	return identity_of(&header, kind) == identity;
}
