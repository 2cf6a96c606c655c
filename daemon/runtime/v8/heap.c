#include "runtime/v8/heap.h"

#include <errno.h>
#include <string.h>

#include "base/arith.h"

enum {
	MAX_ARRAY_BYTES = 4 * MIB,
	WEAK_BIT = 2,
};

void v8_heap_forget(struct v8_heap *heap)
{
	memset(heap->block_addresses, 0, sizeof(heap->block_addresses));
}

bool v8_heap_read(struct v8_heap *heap, uint64_t address, void *bytes, size_t size)
{
	if (heap->failure || size > heap->bytes_left)
		return false;
	heap->bytes_left -= size;

	int r = size ? heap->read(heap->context, address, bytes, size) : 0;
	if (r == -ESRCH || r == -EACCES)
		heap->failure = r;
	return r == 0;
}

static uint64_t read_number(struct v8_heap *heap, uint64_t object, uint64_t offset, size_t size)
{
	uint64_t address = object - V8_HEAP_OBJECT_TAG + offset, number = 0;
	uint64_t block = align_down(address, V8_HEAP_BLOCK_BYTES);
	size_t slot = block / V8_HEAP_BLOCK_BYTES % V8_HEAP_BLOCKS;

	if (!v8_is_object(object) || address % size || !block)
		return 0;
	if (heap->block_addresses[slot] != block) {
		heap->block_addresses[slot] = 0;
		if (!v8_heap_read(heap, block, heap->blocks[slot], V8_HEAP_BLOCK_BYTES))
			return 0;
		heap->block_addresses[slot] = block;
	}
	memcpy(&number, &heap->blocks[slot][address - block], size);
	return number;
}

uint64_t v8_field(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return read_number(heap, object, offset, sizeof(uint64_t));
}

uint32_t v8_field32(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return read_number(heap, object, offset, sizeof(uint32_t));
}

int32_t v8_smi_field(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	uint64_t word = v8_field(heap, object, offset);

	return (uint32_t)word ? -1 : (int32_t)(word >> V8_SMI_SHIFT);
}

/* A map's map is its own map, which garbage is unlikely to match. */
int32_t v8_type(struct v8_heap *heap, uint64_t object)
{
	uint64_t map = v8_field(heap, object, 0), meta_map = v8_field(heap, map, 0);

	if (!v8_is_object(meta_map) || v8_field(heap, meta_map, 0) != meta_map)
		return V8_NO_TYPE;
	return (int32_t)read_number(heap, map, heap->layout->map_type_at, sizeof(uint16_t));
}

uint64_t v8_typed_field(struct v8_heap *heap, uint64_t object, uint64_t offset, int32_t type)
{
	uint64_t field = v8_field(heap, object, offset);

	return v8_type(heap, field) == type ? field : 0;
}

uint64_t v8_element(struct v8_heap *heap, uint64_t array, uint64_t index)
{
	int32_t length = v8_smi_field(heap, array, heap->layout->array_length_at);

	if (length < 0 || index >= (uint64_t)length)
		return 0;

	uint64_t element = v8_field(heap, array, heap->layout->array_data_at + index * V8_WORD_BYTES);
	return element & V8_HEAP_OBJECT_TAG ? element & ~(uint64_t)WEAK_BIT : element;
}

static bool read_bytes(struct v8_heap *heap, uint64_t object, uint64_t offset, struct buffer *bytes)
{
	int32_t length = v8_smi_field(heap, object, heap->layout->array_length_at);

	if (length <= 0 || length > MAX_ARRAY_BYTES)
		return length == 0;

	void *room = buffer_extend(bytes, length);
	return room && v8_heap_read(heap, object - V8_HEAP_OBJECT_TAG + offset, room, length);
}

bool v8_read_byte_array(struct v8_heap *heap, uint64_t array, struct buffer *bytes)
{
	int32_t type = v8_type(heap, array);

	return (type == heap->layout->byte_array_type || type == heap->layout->trusted_byte_array_type) &&
	       read_bytes(heap, array, heap->layout->array_data_at, bytes);
}

bool v8_read_bytecode(struct v8_heap *heap, uint64_t bytecode, struct buffer *bytes)
{
	return v8_type(heap, bytecode) == heap->layout->bytecode_type &&
	       read_bytes(heap, bytecode, heap->layout->bytecode_data_at, bytes);
}
