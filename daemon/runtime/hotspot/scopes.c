#include "runtime/hotspot/scopes.h"

#include "base/arith.h"

enum {
	MAX_PC_DESCS = 1 << 20,
	MAX_SCOPE_HEAD_BYTES = 15, /* its caller's offset, its method's index and its bytecode index */
};

struct jvm_pc_desc jvm_pc_desc_from(struct jvm_reader *reader, const struct jvm_layout *layout,
                                    const struct jvm_blob *blob, uint64_t address)
{
	uint64_t count = (blob->pc_descs.end - blob->pc_descs.start) / layout->pc_desc.bytes;
	struct jvm_pc_desc found = { 0 }, earlier = { 0 };

	for (uint64_t low = 0, high = count <= MAX_PC_DESCS ? count : 0; low < high;) {
		uint64_t middle = (low + high) / 2,
			 desc = blob->pc_descs.start + middle * layout->pc_desc.bytes;
		struct jvm_pc_desc described = {
			blob->code.start + (int32_t)jvm_read_field(reader, desc, layout->pc_desc.pc_offset),
			jvm_read_field(reader, desc, layout->pc_desc.scope_offset)
		};

		if (described.address < address) {
			low = middle + 1;
			earlier = described;
		} else {
			high = middle;
			found = described;
		}
	}
	return found.scope_offset ? found : earlier;
}

size_t jvm_scopes_read(struct jvm_reader *reader, const struct jvm_layout *layout,
                       const struct jvm_blob *blob, uint32_t scope_offset,
                       struct jvm_scope scopes[JVM_MAX_SCOPES])
{
	size_t count = 0;

	for (; scope_offset && count < JVM_MAX_SCOPES; count++) {
		uint64_t address = blob->scopes.start + scope_offset;
		uint8_t bytes[MAX_SCOPE_HEAD_BYTES];

		if (!jvm_range_holds(blob->scopes, address))
			return 0;

		struct cursor head = cursor_over(bytes, min(sizeof(bytes), blob->scopes.end - address));
		jvm_read(reader, address, bytes, head.left);
		scope_offset = jvm_unsigned5(&head, layout->release);

		uint64_t method_number = jvm_unsigned5(&head, layout->release);
		scopes[count].bytecode_index = (int64_t)jvm_unsigned5(&head, layout->release) - 1;
		if (head.overrun || !method_number)
			return 0;
		scopes[count].method =
			jvm_read_word(reader, blob->metadata + (method_number - 1) * sizeof(uint64_t));
	}
	return count && !scope_offset && !reader->failed && scopes[count - 1].method == blob->method ? count
	                                                                                             : 0;
}
