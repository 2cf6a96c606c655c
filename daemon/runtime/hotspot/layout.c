#include "runtime/hotspot/layout.h"

#include <errno.h>

#include "base/arith.h"
#include "base/text.h"

enum {
	MAX_TABLE_ENTRIES = 4096,
	MAX_NAME_BYTES = 64,
	MAX_CODELETS = 1024,
	MAX_SEGMENT_SHIFT = 16,
};

const char *const jvm_export_names[JVM_EXPORT_COUNT] = {
	[JVM_FIELDS] = "gHotSpotVMStructs",
	[JVM_FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[JVM_FIELD_OWNER_AT] = "gHotSpotVMStructEntryTypeNameOffset",
	[JVM_FIELD_NAME_AT] = "gHotSpotVMStructEntryFieldNameOffset",
	[JVM_FIELD_TYPE_AT] = "gHotSpotVMStructEntryTypeStringOffset",
	[JVM_FIELD_OFFSET_AT] = "gHotSpotVMStructEntryOffsetOffset",
	[JVM_FIELD_ADDRESS_AT] = "gHotSpotVMStructEntryAddressOffset",
	[JVM_TYPES] = "gHotSpotVMTypes",
	[JVM_TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[JVM_TYPE_NAME_AT] = "gHotSpotVMTypeEntryTypeNameOffset",
	[JVM_TYPE_SIZE_AT] = "gHotSpotVMTypeEntrySizeOffset",
};

/* Something that the tables name, and the member of the layout that it goes to. */
struct sought {
	const char *owner, *name;
	size_t member;
	enum {
		NEEDED,
		OPTIONAL, /* some releases have another in its place */
		STATIC,
		OPTIONAL_STATIC,
	} kind;
};

#define AT(member) offsetof(struct jvm_layout, member)

static const struct sought FIELDS[] = {
	{ "Abstract_VM_Version", "_vm_major_version", AT(statics.release), STATIC },
	{ "Abstract_VM_Version", "_s_vm_release", AT(statics.version), STATIC },
	{ "CodeCache", "_heaps", AT(statics.heaps), STATIC },
	{ "AbstractInterpreter", "_code", AT(statics.interpreter), STATIC },
	{ "StubRoutines", "_call_stub_return_address", AT(statics.call_stub_return), STATIC },
	{ "PerfMemory", "_prologue", AT(statics.counters), STATIC },
	{ "JvmtiExport", "_can_hotswap_or_post_breakpoint", AT(statics.may_redefine), OPTIONAL_STATIC },
	{ "GenericGrowableArray", "_len", AT(array.length) },
	{ "GrowableArrayBase", "_len", AT(array.length) },
	{ "GrowableArray<int>", "_data", AT(array.items) },
	{ "CodeHeap", "_memory", AT(heap.memory) },
	{ "CodeHeap", "_segmap", AT(heap.segment_map) },
	{ "CodeHeap", "_log2_segment_size", AT(heap.segment_shift) },
	{ "VirtualSpace", "_low_boundary", AT(heap.low) },
	{ "VirtualSpace", "_high_boundary", AT(heap.high) },
	{ "HeapBlock::Header", "_used", AT(heap.block_is_used) },
	{ "CodeBlob", "_name", AT(blob.name) },
	{ "CodeBlob", "_size", AT(blob.size) },
	{ "CodeBlob", "_frame_size", AT(blob.frame_words) },
	{ "CodeBlob", "_frame_complete_offset", AT(blob.frame_complete) },
	{ "CodeBlob", "_data_offset", AT(blob.data_offset) },
	{ "CodeBlob", "_code_begin", AT(blob.code_begin), OPTIONAL },
	{ "CodeBlob", "_code_offset", AT(blob.code_offset), OPTIONAL },
	{ "CodeBlob", "_mutable_data", AT(blob.mutable_data), OPTIONAL },
	{ "CodeBlob", "_relocation_size", AT(blob.relocation_size), OPTIONAL },
	{ "CompiledMethod", "_method", AT(nmethod.method) },
	{ "CompiledMethod", "_scopes_data_begin", AT(nmethod.scopes), OPTIONAL },
	{ "CompiledMethod", "_deopt_handler_begin", AT(nmethod.deopt), OPTIONAL },
	{ "CompiledMethod", "_deopt_mh_handler_begin", AT(nmethod.handle_deopt), OPTIONAL },
	{ "nmethod", "_method", AT(nmethod.method) },
	{ "nmethod", "_compile_id", AT(nmethod.compile_id) },
	{ "nmethod", "_stub_offset", AT(nmethod.stub_offset) },
	{ "nmethod", "_orig_pc_offset", AT(nmethod.original_pc_offset) },
	{ "nmethod", "_scopes_pcs_offset", AT(nmethod.pcs_offset) },
	{ "nmethod", "_verified_entry_point", AT(nmethod.entry), OPTIONAL },
	{ "nmethod", "_verified_entry_offset", AT(nmethod.entry_offset), OPTIONAL },
	{ "nmethod", "_deopt_handler_offset", AT(nmethod.deopt_offset), OPTIONAL },
	{ "nmethod", "_deopt_mh_handler_offset", AT(nmethod.handle_deopt_offset), OPTIONAL },
	{ "nmethod", "_immutable_data", AT(nmethod.immutable_data), OPTIONAL },
	{ "nmethod", "_immutable_data_size", AT(nmethod.immutable_size), OPTIONAL },
	{ "nmethod", "_metadata_offset", AT(nmethod.metadata_offset), OPTIONAL },
	{ "nmethod", "_dependencies_offset", AT(nmethod.dependencies_offset), OPTIONAL },
	{ "nmethod", "_scopes_data_offset", AT(nmethod.scopes_offset), OPTIONAL },
	{ "PcDesc", "_pc_offset", AT(pc_desc.pc_offset) },
	{ "PcDesc", "_scope_decode_offset", AT(pc_desc.scope_offset) },
	{ "Method", "_constMethod", AT(method.const_method) },
	{ "ConstMethod", "_constants", AT(method.constants) },
	{ "ConstMethod", "_flags", AT(method.flags) },
	{ "ConstMethod", "_flags._flags", AT(method.flags) },
	{ "ConstMethod", "_code_size", AT(method.code_size) },
	{ "ConstMethod", "_name_index", AT(method.name_index) },
	{ "ConstantPool", "_pool_holder", AT(pool.holder) },
	{ "ConstantPool", "_length", AT(pool.length) },
	{ "ConstantPool", "_source_file_name_index", AT(pool.file_index), OPTIONAL },
	{ "InstanceKlass", "_source_file_name_index", AT(class.file_index), OPTIONAL },
	{ "Klass", "_name", AT(class.name) },
	{ "Symbol", "_length", AT(symbol.length) },
	{ "Symbol", "_body[0]", AT(symbol.body) },
	{ "StubQueue", "_stub_buffer", AT(interpreter.buffer) },
	{ "StubQueue", "_queue_end", AT(interpreter.end) },
	{ "InterpreterCodelet", "_size", AT(interpreter.codelet_size) },
	{ "InterpreterCodelet", "_description", AT(interpreter.codelet_description) },
};

static const struct sought TYPES[] = {
	{ "HeapBlock", NULL, AT(bytes.heap_block) },       { "nmethod", NULL, AT(bytes.nmethod) },
	{ "ConstMethod", NULL, AT(bytes.const_method) },   { "ConstantPool", NULL, AT(bytes.constant_pool) },
	{ "InterpreterCodelet", NULL, AT(bytes.codelet) }, { "PcDesc", NULL, AT(pc_desc.bytes) },
};

/* With the values of the exported variables. */
struct tables {
	struct jvm_reader *reader;
	uint64_t values[JVM_EXPORT_COUNT];
};

static void *member_of(struct jvm_layout *layout, const struct sought *sought)
{
	return (char *)layout + sought->member;
}

/* Returns false if the entry has no such text. */
static bool read_entry_text(const struct tables *tables, uint64_t entry, enum jvm_export column,
                            char text[MAX_NAME_BYTES])
{
	uint64_t address = jvm_read_word(tables->reader, entry + tables->values[column]);

	text[0] = '\0';
	if (address)
		jvm_read_text(tables->reader, address, text, MAX_NAME_BYTES);
	return text[0];
}

/* Pointers and embedded structures count as a word. */
static uint8_t size_of_type(const char *type)
{
	static const struct {
		const char *name;
		uint8_t size;
	} numbers[] = {
		{ "bool", 1 },           { "u2", 2 },  { "int16_t", 2 }, { "uint16_t", 2 }, { "short", 2 },
		{ "unsigned short", 2 }, { "int", 4 }, { "u4", 4 },      { "uint", 4 },     { "int32_t", 4 },
		{ "uint32_t", 4 },
	};

	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		if (text_equal(type, numbers[i].name))
			return numbers[i].size;
	return sizeof(uint64_t);
}

static void take_field(const struct tables *tables, uint64_t entry, const struct sought *sought,
                       struct jvm_layout *layout)
{
	uint64_t offset = jvm_read_word(tables->reader, entry + tables->values[JVM_FIELD_OFFSET_AT]);
	char type[MAX_NAME_BYTES];

	if (sought->kind == STATIC || sought->kind == OPTIONAL_STATIC)
		*(uint64_t *)member_of(layout, sought) =
			jvm_read_word(tables->reader, entry + tables->values[JVM_FIELD_ADDRESS_AT]);
	else if (read_entry_text(tables, entry, JVM_FIELD_TYPE_AT, type) && offset < JVM_MAX_HEADER_BYTES)
		*(struct jvm_field *)member_of(layout, sought) =
			(struct jvm_field){ offset, size_of_type(type) };
}

static void read_fields(const struct tables *tables, struct jvm_layout *layout)
{
	uint64_t entry = tables->values[JVM_FIELDS];
	char owner[MAX_NAME_BYTES], name[MAX_NAME_BYTES];

	for (size_t i = 0; i < MAX_TABLE_ENTRIES && read_entry_text(tables, entry, JVM_FIELD_OWNER_AT, owner);
	     i++, entry += tables->values[JVM_FIELD_STRIDE]) {
		read_entry_text(tables, entry, JVM_FIELD_NAME_AT, name);
		for (const struct sought *sought = FIELDS; sought < FIELDS + COUNT_OF(FIELDS); sought++)
			if (text_equal(sought->owner, owner) && text_equal(sought->name, name))
				take_field(tables, entry, sought, layout);
	}
}

static void read_types(const struct tables *tables, struct jvm_layout *layout)
{
	uint64_t entry = tables->values[JVM_TYPES];
	char name[MAX_NAME_BYTES];

	for (size_t i = 0; i < MAX_TABLE_ENTRIES && read_entry_text(tables, entry, JVM_TYPE_NAME_AT, name);
	     i++, entry += tables->values[JVM_TYPE_STRIDE])
		for (const struct sought *sought = TYPES; sought < TYPES + COUNT_OF(TYPES); sought++)
			if (text_equal(sought->owner, name))
				*(uint64_t *)member_of(layout, sought) = jvm_read_word(
					tables->reader, entry + tables->values[JVM_TYPE_SIZE_AT]);
}

static bool is_complete(struct jvm_layout *layout)
{
	for (const struct sought *sought = FIELDS; sought < FIELDS + COUNT_OF(FIELDS); sought++)
		if (sought->kind == STATIC ? !*(uint64_t *)member_of(layout, sought)
		                           : sought->kind == NEEDED &&
		                                     !((struct jvm_field *)member_of(layout, sought))->size)
			return false;
	for (const struct sought *sought = TYPES; sought < TYPES + COUNT_OF(TYPES); sought++)
		if (*(uint64_t *)member_of(layout, sought) - 1 >= JVM_MAX_HEADER_BYTES)
			return false;
	return (layout->blob.code_begin.size || layout->blob.code_offset.size) &&
	       (layout->nmethod.scopes.size || layout->nmethod.immutable_data.size) &&
	       (layout->nmethod.metadata_offset.size || layout->blob.mutable_data.size);
}

static int read_heaps(struct jvm_reader *reader, struct jvm_layout *layout)
{
	uint64_t array = jvm_read_word(reader, layout->statics.heaps);
	uint64_t count = jvm_read_field(reader, array, layout->array.length);
	uint64_t items = jvm_read_field(reader, array, layout->array.items);

	if (count - 1 >= JVM_MAX_HEAPS)
		return -ENOTSUP;
	for (layout->heap_count = 0; layout->heap_count < count; layout->heap_count++) {
		uint64_t heap = jvm_read_word(reader, items + layout->heap_count * sizeof(uint64_t));
		uint64_t memory = heap + layout->heap.memory.offset;
		uint64_t shift = jvm_read_field(reader, heap, layout->heap.segment_shift);

		if (shift > MAX_SEGMENT_SHIFT)
			return -ENOTSUP;
		layout->heaps[layout->heap_count] = (struct jvm_heap){
			{ jvm_read_field(reader, memory, layout->heap.low),
			  jvm_read_field(reader, memory, layout->heap.high) },
			jvm_read_field(reader, heap + layout->heap.segment_map.offset, layout->heap.low),
			shift,
		};
	}
	return reader->failed ? -ENOTSUP : 0;
}

/* The counters that jstat shows, in their published format. Returns 0 under -XX:-UsePerfData. */
static uint64_t find_counter(struct jvm_reader *reader, const struct jvm_layout *layout, const char *wanted)
{
	const struct jvm_field first = { 24, 4 }, count = { 28, 4 };
	const struct jvm_field length = { 0, 4 }, name_at = { 4, 4 }, value_at = { 16, 4 };
	uint64_t counters = jvm_read_word(reader, layout->statics.counters);
	uint64_t entry = counters + jvm_read_field(reader, counters, first);
	uint64_t left = min(jvm_read_field(reader, counters, count), (uint64_t)MAX_TABLE_ENTRIES);
	char name[MAX_NAME_BYTES];

	for (; left; left--, entry += jvm_read_field(reader, entry, length)) {
		jvm_read_text(reader, entry + jvm_read_field(reader, entry, name_at), name, sizeof(name));
		if (text_equal(name, wanted))
			return entry + jvm_read_field(reader, entry, value_at);
	}
	return 0;
}

static void read_version(struct jvm_reader *reader, struct jvm_layout *layout)
{
	if (layout->statics.release)
		layout->release = jvm_read_number(reader, layout->statics.release, sizeof(int32_t));
	if (layout->statics.version)
		jvm_read_text(reader, jvm_read_word(reader, layout->statics.version), layout->version,
		              sizeof(layout->version));
	text_make_printable(layout->version);
}

int jvm_layout_read(struct jvm_reader *reader, const uint64_t exports[JVM_EXPORT_COUNT],
                    struct jvm_layout *layout)
{
	struct tables tables = { reader };

	*layout = (struct jvm_layout){ 0 };
	for (size_t i = 0; i < JVM_EXPORT_COUNT; i++)
		tables.values[i] = jvm_read_word(reader, exports[i]);
	if (!tables.values[JVM_FIELD_STRIDE] || !tables.values[JVM_TYPE_STRIDE])
		return -EAGAIN;
	read_fields(&tables, layout);
	read_types(&tables, layout);
	if (layout->statics.call_stub_return &&
	    !(layout->call_stub_return = jvm_read_word(reader, layout->statics.call_stub_return)))
		return -EAGAIN;
	read_version(reader, layout);
	if (layout->release < JVM_OLDEST_RELEASE || layout->release > JVM_NEWEST_RELEASE ||
	    !is_complete(layout))
		return -ENOTSUP;
	layout->unloaded_classes = find_counter(reader, layout, "java.cls.unloadedClasses");
	reader->failed = false;
	return read_heaps(reader, layout);
}

const struct jvm_heap *jvm_heap_of(const struct jvm_layout *layout, uint64_t address)
{
	for (size_t i = 0; i < layout->heap_count; i++)
		if (jvm_range_holds(layout->heaps[i].reserved, address))
			return &layout->heaps[i];
	return NULL;
}

struct jvm_range jvm_span_of_heaps(const struct jvm_layout *layout)
{
	struct jvm_range span = { UINT64_MAX, 0 };

	for (size_t i = 0; i < layout->heap_count; i++) {
		span.start = min(span.start, layout->heaps[i].reserved.start);
		span.end = max(span.end, layout->heaps[i].reserved.end);
	}
	return span;
}

static void read_method_entries(struct jvm_reader *reader, struct jvm_layout *layout)
{
	uint64_t queue = jvm_read_word(reader, layout->statics.interpreter);
	uint64_t codelet = jvm_read_field(reader, queue, layout->interpreter.buffer);
	uint64_t end = codelet + jvm_read_field(reader, queue, layout->interpreter.end);
	size_t count = 0;

	for (size_t i = 0; i < MAX_CODELETS && codelet < end && count < JVM_MAX_METHOD_ENTRIES; i++) {
		uint64_t size = jvm_read_field(reader, codelet, layout->interpreter.codelet_size);
		uint64_t text = jvm_read_field(reader, codelet, layout->interpreter.codelet_description);
		char description[MAX_NAME_BYTES] = "";

		if (text)
			jvm_read_text(reader, text, description, sizeof(description));
		if (text_after(description, "method entry point"))
			layout->method_entries[count++] = (struct jvm_range){ codelet, codelet + size };
		codelet += size;
	}
	layout->method_entry_count = reader->failed ? 0 : count;
}

const struct jvm_range *jvm_method_entry_of(struct jvm_reader *reader, struct jvm_layout *layout,
                                            uint64_t address)
{
	if (!layout->method_entry_count)
		read_method_entries(reader, layout);
	for (size_t i = 0; i < layout->method_entry_count; i++)
		if (jvm_range_holds(layout->method_entries[i], address))
			return &layout->method_entries[i];
	return NULL;
}
